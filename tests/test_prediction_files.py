import csv
import json
import zipfile
from pathlib import Path

import pytest

import clarity_bench as cb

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


@pytest.mark.parametrize("header", ["clarity_label", "Clarity Label", "gold", "y_true", "label"])
def test_gold_beside_predictions_is_passed_over(sample, header):
    gold = [
        sample.benchmark.task("clarity").labels[i] for i in sample.split("dev").labels("clarity")
    ]
    text = lines([f"{header},guess", *map(",".join, zip(gold, LABELS, strict=True))])
    assert read(text, sample).labels("clarity") == LABELS
    assert read(lines(gold), sample).scores["clarity"].macro_f1 == 1.0
    assert read(lines(["id,label", *map("{},{}".format, range(30), gold)]), sample).scores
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
    "several columns.*a, b": lines(["a,b", *(f"{label},{label}" for label in LABELS)]),
    "line 2: not JSON": '{"y": "Ambivalent"}\n{"y": \n',
    "no column of labels": lines([0, 1, 2] * 10),
    "no predictions": "\n",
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
