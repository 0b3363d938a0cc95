import csv
import http.server
import json
import os
import shutil
import socket
import threading
from pathlib import Path

import numpy as np
import pyarrow.json
import pyarrow.parquet
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

import clarity_bench as cb
from clarity_bench.data.folds import Fold, Holdout, Partition
from helpers import edit_rows


def test_the_sample_has_every_label_long_answers_and_several_references(bench, sample):
    data = bench.json("data", "--benchmark", "sample")
    assert "model-written and model-labelled" in data["description"]
    assert [split["rows"] for split in data["splits"].values()] == [108, 30, 14]
    for name in ("train", "dev"):
        assert min(data["splits"][name]["labels"]["evasion"].values()) > 0
        assert data["splits"][name]["longest_answer_words"] > 450
    assert sample.split("dev").gold["evasion"].shape == (30, 3)


def test_the_real_data_has_its_documented_shape(bench, real):
    splits = bench.json("data")["splits"]
    assert [split["rows"] for split in splits.values()] == [3448, 308, 237]
    assert [splits[name]["distinct_answers"] for name in ("train", "dev")] == [2004, 191]
    assert splits["train"]["labels"]["evasion"]["Partial/half-answer"] == 79
    assert splits["test"]["labels"] == {}


def test_test_is_scored_once_its_gold_is_there(bench, shared, tmp_path):
    data = shutil.copytree(shared / "qevasion", tmp_path / "data", copy_function=shutil.copyfile)
    data.chmod(0o755)
    words = "run", "--system", "majority", "--split", "test", "--data-dir", data
    assert bench.json(*words)["scores"] == {}
    # Made-up gold, in the organisers' format.
    (data / "task1_eval_labels.txt").write_text("Ambivalent\n" * 236 + "Direct Reply\n")
    (data / "task2_eval_labels.txt").write_text("Dodging, Explicit\r\n" * 236 + "General\r\n")
    scores = bench.json(*words)["scores"]
    assert scores["clarity"]["accuracy"] == scores["evasion"]["accuracy"] == 236 / 237
    (data / "task1_eval_labels.txt").write_text("Ambivalent\n" * 200)
    assert "200 lines for 237 rows" in bench.refusal(*words)


def test_a_parquet_file_is_read_by_its_contents(own):
    folder = own.rename("odd [name]")
    declaration = Path("benchmarks.toml")
    text = declaration.read_text().replace("dev.jsonl", "dev.parquet")
    declaration.write_text(text.replace('folder = "own"', f'folder = "{folder}"'))
    table = pyarrow.json.read_json(folder / "dev.jsonl")
    for rows in (30, 20, 30):
        pyarrow.parquet.write_table(table[:rows], folder / "dev.parquet")
        os.utime(folder / "dev.parquet", (0, 0))
        expected = cb.Workspace("sample").split("dev").take(range(rows))
        found = cb.Workspace("own").split("dev")
        assert found.examples == expected.examples
        assert found.gold["evasion"].tolist() == expected.gold["evasion"].tolist()
    (folder / "dev.parquet").write_text("Not found")
    with pytest.raises(cb.BenchError, match="whole copy"):
        cb.Workspace("own").split("dev")


def hub_environment(port, tmp_path):
    return os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(tmp_path / "hf")}


def test_the_hub_is_asked_for_the_pinned_revision_once(bench, shared, tmp_path):
    revision = cb.Workspace().benchmark.revision
    prefix = f"/datasets/ailsntua/QEvasion/resolve/{revision}/"

    class Hub(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return str(shared / "qevasion" / path.removeprefix(prefix).lstrip("/"))

        def end_headers(self):
            self.send_header("X-Repo-Commit", revision)
            self.send_header("ETag", Path(self.path).stem)
            super().end_headers()

    def run(port):
        words = "run", "--system", "majority", "--format", "json"
        output, errors = bench.start(*words, env=hub_environment(port, tmp_path)).communicate()
        assert output, errors
        return json.loads(output)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert round(run(server.server_port)["scores"]["clarity"]["macro_f1"], 6) == 0.267185
        server.shutdown()
    assert run(server.server_port)["cached"]


def test_a_silent_hub_is_reported_with_both_ways_out(bench, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = hub_environment(silent.getsockname()[1], tmp_path)
        process = bench.start("run", "--system", "majority", env=environment)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output) == (1, "")
    assert "--data-dir" in errors
    assert "--benchmark sample" in errors
    assert "Traceback" not in errors


def test_a_data_folder_without_the_files_is_never_replaced(bench, tmp_path):
    message = bench.refusal("run", "--system", "majority", "--data-dir", tmp_path)
    assert "--data-dir" in message
    assert "--benchmark sample" in message


def test_the_sample_ignores_the_data_folder(bench, monkeypatch, tmp_path):
    monkeypatch.setenv("BENCH_DATA_DIR", str(tmp_path))
    assert bench.json("run", "--system", "majority", "--benchmark", "sample")["items"] == 30


def test_a_spreadsheets_export_gives_the_same_split(own):
    edit_rows(own / "dev.jsonl", lambda rows: rows[0].update(interview_answer="NA"))
    clean = cb.Workspace("own").split("dev")
    rows = [json.loads(line) for line in (own / "dev.jsonl").read_text().splitlines()]
    with (own / "dev.jsonl").open("w", encoding="utf-8-sig", newline="") as file:
        body = [row.values() for row in rows]
        header = [name.replace("_", " ").title() for name in rows[0]]
        csv.writer(file, delimiter=";").writerows([["Our data", ""], [], header, *body, ["", ""]])
    assert cb.Workspace("own").split("dev").digest == clean.digest


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [row.pop("question") for row in rows], "no column 'question'"),
        (lambda rows: rows[2].update(clarity_label="Clear Repl"), "line 3: .*'Clear Reply'"),
        (lambda rows: rows[2].update(clarity_label=""), "line 3: no clarity label"),
        (lambda rows: rows.clear(), "no rows"),
    ],
)
def test_bad_data_is_refused_with_its_place(own, change, message):
    edit_rows(own / "dev.jsonl", change)
    with pytest.raises(cb.BenchError, match=message):
        cb.Workspace("own").split("dev")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[benchmarks.a\n", "line 1"),
        ("[benchmark.a]\n", "Did you mean 'benchmarks'"),
        ("benchmarks = 3\n", "as a table"),
        ("[benchmarks.a]\ntasks = 'clarity'\n", "splits: Field required"),
        ("[benchmarks.a]\ntasks = 'clarty'\n", "Did you mean 'clarity'"),
        ("[benchmarks.a]\ntasks = 'clarity'\nsplits.dev.file = 'x'\n", "needs a split 'train'"),
        (
            "[benchmarks.clarity]\ntasks.t.labels = ['a', 'b']\n"
            "splits.train = { file = 'x', gold.t = ['t'] }",
            "offered by",
        ),
    ],
)
def test_a_broken_declaration_names_its_file_and_fault(bench, text, message):
    Path("benchmarks.toml").write_text(text)
    refusal = bench.refusal("data")
    assert "benchmarks.toml" in refusal
    assert message in refusal


@given(st.integers(2, 7), st.integers(0, 40), st.booleans(), st.integers(0, 1000))
def test_folds_cover_train_once_and_grouped_ones_share_no_answer(count, extra, grouped, seed):
    rng = np.random.default_rng(seed)
    answers = [*range(count), *rng.integers(count + 5, size=extra)]
    examples = [cb.Example("q", str(answer), "q") for answer in answers]
    split = cb.Split(answers, examples, {"t": rng.integers(3, size=(len(answers), 1))})
    parts = [Partition(Fold(count, k, grouped, seed)).apply(split) for k in range(count)]
    assert sorted(np.concatenate([part.validation for part in parts])) == list(range(len(split)))
    for part in [*parts, Partition(Holdout(0.1, grouped, seed)).apply(split)]:
        assert len(part.train) * len(part.validation) > 0
        assert not grouped or not {*split.groups[part.train]} & {*split.groups[part.validation]}


@pytest.mark.skipif(sklearn.__version__ < "1.8", reason="its grouped folds were others")
@pytest.mark.filterwarnings("ignore:The least populated")
@given(st.integers(2, 7), st.integers(7, 90), st.booleans(), st.integers(0, 99))
def test_folds_are_those_of_scikit_learn(count, rows, grouped, seed):
    rng = np.random.default_rng(seed)
    answers = [*range(count), *rng.integers(rows, size=rows - count)]
    labels = rng.choice(4, size=rows, p=[0.5, 0.3, 0, 0.2])
    examples = [cb.Example("", str(answer), "") for answer in answers]
    split = cb.Split([""] * rows, examples, {"task": labels[:, None]})
    groups = split.groups if grouped else np.arange(rows)
    kind = StratifiedGroupKFold if grouped else StratifiedKFold
    for each in [kind, GroupKFold] if np.bincount(labels).max() >= count else [GroupKFold]:
        cutter = each(count, shuffle=True, random_state=seed)
        cuts = cutter.split(labels, labels, None if each is StratifiedKFold else groups)
        expected = [held.tolist() for _, held in cuts]
        if all(expected):
            break
    assert [
        Fold(count, k, grouped, seed).held_out(split).tolist() for k in range(count)
    ] == expected


def test_ungrouped_folds_are_the_papers(sample):
    train = sample.split("train")
    labels = train.labels("clarity")
    folds = StratifiedKFold(7, shuffle=True, random_state=42).split(labels, labels)
    for index, (_, held) in enumerate(folds):
        assert Fold(7, index, grouped=False).held_out(train).tolist() == held.tolist()
