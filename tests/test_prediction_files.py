import csv
import io
import json
import zipfile
from pathlib import Path

import pytest
from sklearn.metrics import f1_score

import clarity_bench as cb
from helpers import edit_rows

LABELS = ["Clear Reply", "Ambivalent", "Ambivalent", "Clear Non-Reply", "Ambivalent"] * 6
NUMBERED = list(enumerate(LABELS))


def lines(rows, end="\n"):
    return "".join(f"{row}{end}" for row in rows)


def read(text, workspace, **options):
    Path("file").write_bytes(text if isinstance(text, bytes) else text.encode())
    return cb.score("file", workspace=workspace, **options)


def test_other_teams_files_have_their_expected_scores(bench, real, shared):
    folder = shared / "predictions"
    rows = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert len(rows) == 9
    for row in rows:
        options = ["--column", row["field"]] * bool(row["field"])
        options += ["--allow-invalid"] * ("invalid" in row["file"])
        result = bench.json("score", folder / row["file"], "--task", row["task"], *options)
        assert f"{result['scores'][row['task']]['macro_f1']:.6f}" == row["macro_f1"], row["file"]


def test_both_tasks_are_found_in_one_file(bench, real, shared):
    shown = bench("score", shared / "predictions" / "teleai_dev_predictions.jsonl").stdout
    assert "0.811759" in shown
    assert "0.617374" in shown


def test_the_gold_column_is_never_scored_as_the_prediction(bench, real, shared):
    message = bench.refusal("score", shared / "predictions" / "clac_dev_task1_ensemble.csv")
    assert "model_prediction" in message
    assert "--column" in message


@pytest.mark.parametrize(
    "header", ["clarity_label", "Clarity Label", "gold", "y_true", "label", "gt", "x"]
)
def test_gold_beside_predictions_is_passed_over(sample, header):
    gold = [
        sample.benchmark.task("clarity").labels[i] for i in sample.split("dev").labels("clarity")
    ]
    text = lines([f"{header},guess", *map(",".join, zip(gold, LABELS, strict=True))])
    assert read(text, sample).labels("clarity") == LABELS
    assert read(lines(gold), sample).scores["clarity"].macro_f1 == 1.0
    with pytest.raises(cb.BenchError, match="holds the gold"):
        read(lines([f"{header},class", *(f"{label},2" for label in gold)]), sample)
    with pytest.raises(cb.BenchError, match="holds the gold"):
        read(lines(["clarity_label", *gold]), sample)


FORMS = {
    "lines": lines(LABELS),
    "crlf and a byte order mark": "\ufeff" + lines(LABELS, "\r\n"),
    "cr": lines(LABELS, "\r"),
    "empty lines": "\n" + lines(LABELS, "\n\n"),
    "heading": lines(["My run", "", "prediction", *LABELS]),
    "case and spaces": lines(f" {label.upper()} " for label in LABELS),
    "snake case": lines(label.lower().replace(" ", "_").replace("-", "_") for label in LABELS),
    "other spellings": lines(LABELS).replace("Clear", "Direct").replace("Ambivalent", "Ambiguous"),
    "quoted": lines(f'"{label}"' for label in LABELS),
    "trailing separators": lines(f"{label},," for label in LABELS),
    "shuffled csv": lines(["id,label", *(f"{n},{label}" for n, label in NUMBERED[::-1])]),
    "no header": lines(f"{n},{label}" for n, label in NUMBERED[::-1]),
    "id last, no header": lines(f"{label},{n}" for n, label in NUMBERED[::-1]),
    "ids from one": lines(["ID;Label", *(f"{n + 1};{label}" for n, label in NUMBERED[::-1])]),
    "other id name": lines(["qid,y", *(f"{n},{label}" for n, label in NUMBERED[::-1])]),
    "ids with a prefix": lines(["sample_id,y", *sorted(f"dev_{n},{x}" for n, x in NUMBERED)]),
    "rising foreign ids": lines(["uid,y", *(f"{100 + 7 * n},{label}" for n, label in NUMBERED)]),
    "spaces after commas": lines(["id, y", *(f'{n}, "{label}"' for n, label in NUMBERED[::-1])]),
    "json pairs": json.dumps(NUMBERED[::-1]),
    "float ids": lines(["id\tlabel", *(f"{n}.0\t{label}" for n, label in NUMBERED[::-1])]),
    "pandas": lines([",index,y", *(f"{29 - n},{n},{label}" for n, label in NUMBERED[::-1])]),
    "title": lines(["Run 3, final;", ";", "id;label", *(f"{n};{label}" for n, label in NUMBERED)]),
    "own labels in the gold's column": lines(["clarity_label", *LABELS]),
    "probabilities": lines(["Clear Reply,Ambivalent,y", *(f"0.5,0.5,{x}" for x in LABELS)]),
    "text with separators": lines(["text,y", *(f'"a;b\n\tc, d",{label}' for label in LABELS)]),
    "json list": json.dumps(LABELS),
    "json by id": json.dumps(dict(NUMBERED[::-1])),
    "json records": json.dumps([{"index": n, "y": label} for n, label in NUMBERED[::-1]], indent=1),
    "json wrapped": json.dumps({"team": "A", "tags": ["x"], "predictions": LABELS}),
    "json columns": json.dumps({"id": list(range(30))[::-1], "y": LABELS[::-1]}),
    "json from pandas": json.dumps({"y": dict(NUMBERED[::-1])}),
    "json by prefixed id": json.dumps({f"dev_{n}": label for n, label in NUMBERED[::-1]}),
    "json records by prefixed id": json.dumps({f"dev-{n}": {"y": x} for n, x in NUMBERED[::-1]}),
    "title in brackets": lines(["[DRAFT] Run 3", "id,y", *(f"{n},{x}" for n, x in NUMBERED)]),
    "powershell": lines(LABELS, "\r\n").encode("utf-16"),
    "windows-1252": lines(["note,y", *(f"\u201cé\u201d,{x}" for x in LABELS)]).encode("cp1252"),
    "joined files": lines(
        ["id,y", "0,Clear Reply", "id,y", *(f"{n},{x}" for n, x in NUMBERED[1:])]
    ),
    "from a chat": lines(["```csv", "id,y", *(f"{n},{x}" for n, x in NUMBERED), "```"]),
    "json from a chat": lines(["```json", "// Run 3", json.dumps(LABELS), "```"]),
    "json lines from a chat": lines(["```", *(json.dumps({"y": x}) for x in LABELS), "```"]),
    "a counter before the ids": lines(
        ["n,qid,y", *(f"{29 - n},{n},{x}" for n, x in NUMBERED[::-1])]
    ),
    "sorted back by id": lines([",qid,y", *(f"{29 - n},{n},{x}" for n, x in NUMBERED)]),
    "ids of a batch request": lines(
        ["custom_id,y", *(f"task1/dev-{n}.json,{x}" for n, x in NUMBERED[::-1])]
    ),
    "pandas' own header": lines(["0,1", *(f"{n},{x}" for n, x in NUMBERED)]),
    "nested records": lines(
        json.dumps({"meta": {"id": n}, "output": {"label": x, "p": 0.5}}) for n, x in NUMBERED[::-1]
    ),
    "markdown": lines(["| id | y |", "|--:|:--|", *(f"| {n} | {x} |" for n, x in NUMBERED[::-1])]),
    "full-width letters": lines(LABELS).replace("A", "\uff21"),
    "json lines": lines(json.dumps({"id": n, "y": label}) for n, label in NUMBERED[::-1]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_teams_save_it_gives_the_same_labels(sample, form):
    assert read(FORMS[form], sample).labels("clarity") == LABELS


REFUSALS = {
    "29 predictions.*30 items.*item 29": lines(LABELS[:-1]),
    "31 predictions": lines([*LABELS, LABELS[0]]),
    "line 3: The label is empty": lines([*LABELS[:2], "", *LABELS[3:]]),
    "line 4: Unknown label 'Evasive'.*--allow-invalid": lines(
        [*LABELS[:3], "Evasive", *LABELS[4:]]
    ),
    "line 1: Unknown label 'Oops'": lines(["Oops", *LABELS[1:]]),
    "has 29 predictions": lines(["prediction", *LABELS[1:]]),
    "line 2: Unknown label 'Oops'": lines(
        ["id,y", "0,Oops", *(f"{n},{x}" for n, x in NUMBERED[1:])]
    ),
    "no prediction for item 0": lines(["id,y", *(f"{n},{label}" for n, label in NUMBERED[1:])]),
    "line 32: the id '3' is also on line 5": lines(
        ["id,y", *(f"{n},{label}" for n, label in NUMBERED), "3,Ambivalent"]
    ),
    "line 2: the split has no item '100'": lines(
        ["id,y", *(f"{n + 100},{x}" for n, x in NUMBERED)]
    ),
    "'rank' numbers the items": lines(["rank,y", *(f"{n},{x}" for n, x in NUMBERED[::-1])]),
    "line 31: the id '1' is also": lines(["qid,y", *(f"{n or 1},{x}" for n, x in NUMBERED[::-1])]),
    "line 30: the id '1' is also": lines(f"{n or 1},{x}" for n, x in NUMBERED[::-1]),
    "line 2: a cell starts with a quote": lines(
        ["y,text", 'Ambivalent,"open', *(f"{x},a" for x in LABELS[1:])]
    ),
    "'index' and 'old_idx' give the rows to different items": lines(
        ["index,old_idx,y", *(f"{29 - n},{n},{x}" for n, x in NUMBERED[::-1])]
    ),
    "'item' numbers the items": lines(["item,y", *(f"{n + 108},{x}" for n, x in NUMBERED[::-1])]),
    "'key' numbers the items": lines(["key,y", *(f"tensor({n}),{x}" for n, x in NUMBERED[::-1])]),
    "'unnamed id' give the rows to different": lines(
        f"{29 - n},{n},{x}" for n, x in NUMBERED[::-1]
    ),
    "29 predictions.*ends at line 30": lines(["Clarity", *LABELS[1:]]),
    "'question' doesn't hold the questions": lines(
        ["question,y", *(f"Which zebra crossed motorway {n}?,{x}" for n, x in NUMBERED)]
    ),
    "several columns.*a, b": lines(["a,b", *(f"{label},{label}" for label in LABELS)]),
    "line 2: not JSON": '{"y": "Ambivalent"}\n{"y": \n',
    "no column of labels": lines([0, 1, 2] * 10),
    "no predictions": "\n",
    "line 2: '101000' looks like a set.*one label for each annotator": lines(
        ["y", *["101000"] * 30]
    ),
    "line 30: 'Ambivalent, Clear Reply' looks like a set": json.dumps(
        [*LABELS[1:], "Ambivalent, Clear Reply"]
    ),
    "thousands of digits": f'[{{"id": {"7" * 5000}, "y": "Ambivalent"}}]',
    "over the limit of 50,000 rows for a split of 30 items": lines(LABELS * 2000),
    "Can't unpack": b"PK\x03\x04 cut off",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_an_ambiguous_or_incomplete_file_is_refused_with_its_cause(sample, message):
    with pytest.raises(cb.BenchError, match=message):
        read(REFUSALS[message], sample)


def test_an_invalid_label_stays_in_the_denominator(sample):
    gold = [
        sample.benchmark.task("clarity").labels[i] for i in sample.split("dev").labels("clarity")
    ]
    run = read(lines(["Invalid Output", *gold[1:]]), sample, allow_invalid=True, name="mine")
    assert run.scores["clarity"].accuracy == 29 / 30
    assert cb.find_run("mine", workspace=sample).labels("clarity") == [None, *gold[1:]]


def test_the_wrong_task_is_named(sample):
    with pytest.raises(cb.BenchError, match="Use --task clarity"):
        read(lines(LABELS), sample, task="evasion")


def zipped(members):
    with zipfile.ZipFile("file.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return "file.zip"


def test_a_zip_gives_its_one_prediction_file(sample):
    members = {"a/b/out.csv": FORMS["shuffled csv"], "__MACOSX/._x": "x", "a/.DS_Store": "x"}
    assert cb.score(zipped(members), workspace=sample).labels("clarity") == LABELS
    with pytest.raises(cb.BenchError, match=r"holds a\.txt, b\.txt"):
        cb.score(zipped({"a.txt": "", "b.txt": ""}), workspace=sample)


def table(header, *columns):
    text = io.StringIO()
    csv.writer(text).writerows([header.split(","), *zip(*columns, strict=True)])
    return text.getvalue()


def gold_of(workspace, split="dev"):
    labels = workspace.benchmark.task("clarity").labels
    return [labels[index] for index in workspace.split(split).labels("clarity")]


@pytest.mark.parametrize("name", ["target", "label", "output", "expected_output", "Kategorie"])
def test_a_file_whose_only_labels_are_the_gold_needs_the_column_named(bench, sample, name):
    gold = gold_of(sample)
    with_numbers = table(f"id,{name},prediction", range(30), gold, [0] * 30)
    nearly = table(f"{name},prediction", ["Ambivalent", *gold[1:]], [0] * 30)
    headless = with_numbers.partition("\n")[2]
    for text in (nearly, headless, table(f"id,{name}", range(30), gold), with_numbers):
        with pytest.raises(cb.BenchError, match=r"holds the gold.*--column"):
            read(text, sample)
    result = bench("score", "file", "--column", name, "--benchmark", "sample")
    assert "1.000000" in result.stdout
    assert "Check that it isn't the gold" in result.stderr


@pytest.mark.parametrize("format", ["terminal", "json", "csv", "markdown", "latex"])
def test_the_output_names_the_column_that_was_scored(bench, sample, format):
    Path("file").write_text(table("target,mine", gold_of(sample), LABELS))
    assert "mine" in bench("score", "file", "--format", format, "--benchmark", "sample").stdout


def test_rows_in_another_order_are_matched_by_their_text(sample):
    examples = sample.split("dev").examples
    rows = sorted(zip(examples, LABELS, strict=True))
    questions, answers = [each.question for each, _ in rows], [each.answer for each, _ in rows]
    labels = [label for _, label in rows]
    for text in (
        table("question,answer,y", questions, answers, labels),
        table("text,y", [f" {each.upper()}" for each in questions], labels),
        table(",question,y", range(30), questions, labels),
    ):
        assert read(text, sample).labels("clarity") == LABELS
    with pytest.raises(cb.BenchError, match="line 2: its 'index' names one item, and its text"):
        read(table("index,question,y", range(30), questions, labels), sample)
    with pytest.raises(cb.BenchError, match="line 2: no item of the split has its text"):
        read(table("question,y", ["Is it new?", *questions[1:]], labels), sample)
    with pytest.raises(cb.BenchError, match="line 3: another row has its text too"):
        read(table("question,y", [questions[1], *questions[1:]], labels), sample)


def test_text_that_several_items_share_is_never_guessed_at(own):
    edit_rows(own / "dev.jsonl", lambda rows: rows[1].update(question=rows[0]["question"]))
    workspace = cb.Workspace("own")
    questions, answers, _ = zip(*workspace.split("dev").examples[::-1], strict=True)
    with pytest.raises(cb.BenchError, match="items 0 and 1 all have its text"):
        read(table("question,y", questions, LABELS[::-1]), workspace)
    both = table("question,answer,y", questions, answers, LABELS[::-1])
    assert read(both, workspace).labels("clarity") == LABELS
    alike = read(table("question,y", questions, [*LABELS[:1:-1], LABELS[1], LABELS[1]]), workspace)
    assert alike.labels("clarity") == [LABELS[1], *LABELS[1:]]


def test_a_files_own_gold_shows_that_its_rows_are_in_another_order(sample):
    with pytest.raises(cb.BenchError, match=r"'y_true' is the gold of only.*another order"):
        read(table("y_true,y_pred", sorted(gold_of(sample)), LABELS), sample)


def test_a_part_of_a_split_is_scored_only_on_request_and_never_ranked(sample):
    ids = list(range(100, 10, -3))
    train, gold = sample.split("train"), gold_of(sample, "train")
    questions, answers, _ = zip(*train.take(ids).examples, strict=True)
    expected = f1_score([gold[n] for n in ids], LABELS, average="macro")
    by_text = table(",question,answer,y", range(30), questions, answers, LABELS)
    for text in (table("id,y", ids, LABELS), by_text):
        with pytest.raises(cb.BenchError, match=r"lacks 78 of 108.*--partial"):
            read(text, sample, split="train")
        run = read(text, sample, split="train", partial=True, name="mine")
        assert run.scores["clarity"].macro_f1 == pytest.approx(expected)
        assert run.record.caveats == ["limited to 30 rows, so never ranked"]
    assert cb.find_run(run.id, workspace=sample).items.ids == list(map(str, ids[::-1]))
    for text in (lines(LABELS), table(",y", range(30), LABELS)):
        with pytest.raises(cb.BenchError, match="doesn't say which 30 of the 108 items"):
            read(text, sample, split="train", partial=True)


def test_a_null_in_json_is_an_invalid_label(sample):
    labels = [None, *LABELS[1:-1], None]
    assert read(json.dumps(labels), sample, allow_invalid=True).labels("clarity") == labels


@pytest.mark.parametrize("piece", ["{0:.22}", "Question: {0} Answer: {1}"])
def test_text_that_was_cut_or_joined_still_shows_the_order(sample, piece):
    texts = [piece.format(*example) for example in sample.split("dev").examples]
    assert read(table("text,y", texts, LABELS), sample).labels("clarity") == LABELS
    with pytest.raises(cb.BenchError, match="'text', the rows aren't in the order"):
        read(table("text,y", texts[::-1], LABELS[::-1]), sample)
    with pytest.raises(cb.BenchError, match="'text', the rows aren't in the order"):
        read(table("id,text,y", range(30), texts[::-1], LABELS[::-1]), sample)


def test_questions_that_were_stemmed_are_still_the_items(sample):
    questions = [each.question.lower().split() for each in sample.split("dev").examples]
    stemmed = [" ".join(word[:5] for word in words if len(word) > 3) for words in questions]
    assert read(table("question,y", stemmed, LABELS), sample).labels("clarity") == LABELS


@pytest.mark.parametrize("name", ["clarity_label", "label"])
def test_shuffled_gold_is_neither_scored_nor_trusted(sample, name):
    shuffled = sorted(gold_of(sample))
    with pytest.raises(cb.BenchError, match="holds the gold"):
        read(table(f"{name},score", shuffled, [0] * 30), sample)
    for column in (None, "mine"):
        with pytest.raises(cb.BenchError, match=f"'{name}' is the gold of only.*another order"):
            read(table(f"{name},mine", shuffled, LABELS), sample, column=column)


def test_labels_at_the_level_of_chance_get_a_warning(sample, caplog):
    gold = gold_of(sample)
    for labels in (["Clear Reply", *gold[1:]], ["Ambivalent"] * 30):
        read(lines(labels), sample)
    assert "random order" not in caplog.text
    read(lines(sorted(gold)), sample)
    assert "random order" in caplog.text


def test_a_parts_ids_that_count_from_one_are_not_taken_for_the_items(sample):
    with pytest.raises(cb.BenchError, match="seem to count from 1"):
        read(table("id,y", range(1, 31), LABELS), sample, split="train", partial=True)
    questions = [each.question for each in sample.split("train").examples[1:31]]
    text = table("id,question,y", range(1, 31), questions, LABELS)
    assert read(text, sample, split="train", partial=True).items.ids[0] == "1"
