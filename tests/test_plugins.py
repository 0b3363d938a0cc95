import subprocess
import sys
from pathlib import Path

import pytest

import clarity_bench as cb
from helpers import edit_rows, plugin

RUN = "run", "--benchmark", "sample", "--system"


def test_a_third_party_system_is_listed_and_runs(bench, install):
    install("my_plugin", plugin("mine"))
    (listed,) = [each for each in bench.json("systems") if each["name"] == "mine"]
    assert listed["package"] == "my-plugin"
    assert (listed["tasks"], listed["profiles"]) == (["clarity", "evasion"], ["default"])
    assert bench.json(*RUN, "mine")["scores"] == bench.json(*RUN, "majority")["scores"]


def test_what_a_plugin_prints_stays_out_of_the_results(bench, install):
    install("loud", plugin("loud", "def load(self, folder): print('Hi'); super().load(folder)"))
    run = bench.json(*RUN, "loud")
    Path("in.csv").write_text("question,answer\nWhy?,No.\n")
    assert bench("predict", run["run"], "in.csv").stdout.startswith("question,")


@pytest.mark.parametrize(
    "source",
    [
        "raise RuntimeError('no luck')",
        "raise SystemExit(3)",
        plugin("mine").replace("return [", "return [1 / 0, "),
        plugin("mine").replace("return [", "return ['a name', "),
        plugin("mine").replace("bench_systems", "bench_system"),
    ],
)
def test_a_broken_plugin_costs_only_a_warning(bench, install, source):
    install("bad_plugin", source)
    assert "bad-plugin" in bench(*RUN, "majority").stderr


def test_two_plugins_with_one_name_clash_only_when_it_is_asked_for(bench, install):
    install("rival", plugin("chunk-maxpool"))
    message = bench.refusal(*RUN, "chunk-maxpool")
    assert "rival" in message
    assert "clarity-bench" in message
    assert "rival" not in bench(*RUN, "majority").stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("p[:9]", "9 rows for 10 items: item 9"),
        ("np.where(np.arange(10)[:, None] == 4, np.nan, p)", "NaN for item 4"),
        ("p[:, :2]", "3 probabilities"),
    ],
)
def test_a_failed_item_never_leaves_the_denominator(bench, install, change, message):
    body = f"def predict(self, x): return {{t: {change} for t, p in super().predict(x).items()}}"
    install("my_plugin", plugin("mine", body))
    assert message in bench.refusal(*RUN, "mine", "--limit", 10)
    assert bench.json("runs") == []


def test_a_system_may_give_labels_alone_and_invalid_ones(sample, install):
    body = "def decode(self, o): return {t: cb.Prediction(np.arange(len(o[t])) % 3 - 1) for t in o}"
    install("my_plugin", plugin("mine", body))
    run = cb.run("mine", workspace=sample)
    assert run.labels("clarity")[:3] == [None, "Clear Reply", "Ambivalent"]
    with pytest.raises(cb.BenchError, match="no valid label for item 0"):
        cb.export(run, "clarity", "a.zip", "dev", workspace=sample)


@pytest.mark.parametrize("split", ["dev", "validation", "cv"])
def test_a_system_never_sees_the_rows_that_it_is_scored_on(sample, install, split):
    body = """def fit(self, *parts):
        super().fit(*parts)
        self.priors["seen"] = np.array([hash(e.answer) for p in parts for e in p.examples])
    def predict(self, examples):
        assert not set(self.priors.pop("seen")) & {hash(e.answer) for e in examples}
        return super().predict(examples)"""
    install("my_plugin", plugin("mine", body))
    run = cb.run("mine", split, workspace=sample)
    assert len(run.record.fits) == (5 if split == "cv" else 1)
    assert run.record.caveats == []


def test_tfidf_beats_the_majority(sample):
    majority, tfidf = cb.run_all(["majority", "tfidf"], workspace=sample)
    for task, score in tfidf.scores.items():
        assert score.macro_f1 > majority.scores[task].macro_f1 + 0.1


@pytest.mark.parametrize("limit", [1, 2, 3, 10])
def test_tfidf_takes_few_classes_and_empty_text(own, limit):
    edit_rows(own / "train.jsonl", lambda rows: [r.update(interview_answer="...") for r in rows])
    run = cb.run("tfidf", limit=limit, workspace=cb.Workspace("own"))
    assert run.items.predictions["evasion"].probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("words", [["--help"], ["systems"], ["compare"], ["runs"]])
def test_light_commands_import_no_torch(words):
    command = [sys.executable, "-X", "importtime", "-m", "clarity_bench", *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "transformers", "datasets", "sklearn"}
    assert words[0] in ("compare", "runs") or "numpy" not in imported


def test_every_public_name_loads():
    assert all(getattr(cb, name) is not None for name in cb.__all__)
