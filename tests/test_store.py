"""What is reused, what is redone, and what survives."""

import json
import multiprocessing
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import clarity_bench as cb
from clarity_bench.base import pretrained
from clarity_bench.plugin.code import code_digest
from clarity_bench.runner.training import Trainer
from helpers import chunked, edit_rows, plugin, probabilities


def fits(run):
    return {fit["key"] for fit in run.record.fits}


@pytest.fixture
def no_training(monkeypatch):
    return lambda: monkeypatch.setattr(Trainer, "run", lambda _: pytest.fail("It trained."))


def test_a_rerun_another_split_or_a_decoding_setting_never_refits(tiny, no_training):
    first = chunked(tiny)
    no_training()
    again = chunked(tiny)
    assert (first.cached, again.cached, again.id) == (False, True, first.id)
    others = [chunked(tiny, "test"), chunked(tiny, "validation")]
    others += [chunked(tiny | {"prior_correction": 2}), chunked(tiny | {"seeds": "42"})]
    assert all(fits(other) == fits(first) and other.id != first.id for other in others)
    assert not np.allclose(probabilities(others[2]), probabilities(first))


def test_a_setting_the_backbone_or_the_mathematics_makes_a_new_fit(tiny, encoders, monkeypatch):
    tiny |= {"encoder": shutil.copytree(tiny["encoder"], "mine"), "epochs": 1}
    runs = [chunked(tiny), chunked(tiny | {"dropout": 0.2}), chunked(tiny | {"seed": 1})]
    shutil.copytree(encoders("bert"), "mine", dirs_exist_ok=True)
    runs.append(chunked(tiny))
    monkeypatch.setattr(cb.NeuralSettings, "mathematics_version", -1)
    runs.append(chunked(tiny))
    assert len(set().union(*map(fits, runs))) == len(runs)


def test_a_hub_model_is_pinned_to_its_commit(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repository = tmp_path / "models--some--model"
    (repository / "refs").mkdir(parents=True)
    for commit in ("a" * 40, "b" * 40):
        (repository / "snapshots" / commit).mkdir(parents=True)
        (repository / "snapshots" / commit / "config.json").write_text("{}")
        (repository / "refs" / "main").write_text(commit)
        assert pretrained.identify(pretrained.pin("some/model")) == f"some/model@{commit}"
    assert pretrained.pin(f"some/model@{'a' * 40}") == f"some/model@{'a' * 40}"


def test_a_training_row_or_the_plugins_code_makes_a_new_fit(own, install):
    def run():
        return cb.run("mine", workspace=cb.Workspace("own"))

    install("my_plugin", plugin("mine"))
    runs = [run()]
    edit_rows(own / "train.jsonl", lambda rows: rows[5].update(interview_answer="No."))
    runs.append(run())
    edit_rows(own / "train.jsonl", lambda rows: rows[0].update(evasion_label="General"))
    runs.append(run())
    install("my_plugin", plugin("mine", "changed = True"))
    runs.append(run())
    assert len(set().union(*map(fits, runs))) == len(runs)
    assert run().cached


def test_new_gold_is_scored_anew_without_a_fit(own):
    before = cb.run("majority", workspace=cb.Workspace("own"))
    edit_rows(own / "dev.jsonl", lambda rows: [r.update(clarity_label="Ambivalent") for r in rows])
    after = cb.run("majority", workspace=cb.Workspace("own"))
    assert fits(after) == fits(before)
    assert after.scores["clarity"].macro_f1 == 1.0
    assert after.signature("clarity") != before.signature("clarity")


def test_a_limited_run_never_passes_for_a_full_one(bench):
    run = "run", "--system", "majority", "--benchmark", "sample"
    results = [bench.json(*run, *more) for more in (["--limit", 10], [], ["--split", "test"])]
    assert [each["items"] for each in results] == [10, 30, 14]
    assert len({each["run"] for each in results}) == 3
    assert results[0]["name"] == "majority@default+limit=10"
    rows = bench.json("compare", "--benchmark", "sample")["rows"]
    assert {row["run"] for row in rows} == {results[1]["run"]}


def test_ctrl_c_says_how_to_go_on(bench, install):
    body = "def fit(self, *_): import sys, time; print('in', file=sys.stderr); time.sleep(60)"
    install("slow", plugin("slow", body))
    process = bench.start(
        *("run", "--system", "slow", "--benchmark", "sample"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert "in\n" in process.stderr
    process.send_signal(signal.SIGINT)
    assert "same command" in process.stderr.read()
    assert process.wait() == 130


def test_commands_at_once_share_one_fit(bench, install):
    body = """def fit(self, *parts):
        import time
        open("fits", "a").write("x")
        time.sleep(2)
        super().fit(*parts)"""
    install("slow", plugin("slow", body))
    words = "run", "--system", "slow", "--benchmark", "sample", "--format", "json", "--split"
    processes = [bench.start(*words, split) for split in ("dev", "dev", "test")]
    results = [json.loads(process.communicate()[0]) for process in processes]
    assert Path("fits").read_text() == "x"
    assert results[0]["scores"] == results[1]["scores"]
    assert len(bench.json("runs")) == 2


DAMAGE = {
    "deleted": Path.unlink,
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:20]),
    "altered": lambda path: path.write_bytes(path.read_bytes().replace(b"clarity", b"clarify")),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("file", ["run.json", "predictions.parquet"])
def test_a_damaged_run_is_named_and_made_again(bench, sample, file, damage):
    words = "run", "--system", "majority", "--benchmark", "sample"
    first = bench.json(*words)
    DAMAGE[damage](sample.store.runs.path(first["run"]) / file)
    assert f"is damaged: {file}" in bench("compare", "--benchmark", "sample").stderr
    assert "is damaged" in bench.refusal("export", first["run"], "--task", "clarity", "-o", "a.zip")
    assert bench.json(*words) == first
    assert len(list(Path("store/damaged").iterdir())) == 1


def test_damaged_weights_are_never_used(sample, caplog):
    (key,) = fits(cb.run("majority", workspace=sample))
    DAMAGE["altered"](sample.store.fits.path(key) / "priors.safetensors")
    assert set(cb.run("majority", "test", workspace=sample).labels("clarity")) == {"Ambivalent"}
    assert "is damaged" in caplog.text


def test_a_run_of_a_later_format_is_left_alone(bench, sample):
    manifest = sample.store.runs.path(cb.run("majority", workspace=sample).id) / "run.json"
    manifest.write_text(manifest.read_text().replace('"format": 2', '"format": 3'))
    assert "Upgrade" in bench.refusal("run", "--system", "majority", "--benchmark", "sample")
    assert manifest.exists()


def test_the_store_is_plain_files_without_the_datas_text(tiny, sample):
    record = chunked(tiny).record
    files = [path for path in Path("store").rglob("*.*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".parquet", ".safetensors"}
    answer = sample.split("dev").examples[0].answer[:30].encode()
    assert not any(answer in path.read_bytes() for path in files)
    assert record.train_seconds > 0
    assert record.peak_memory > 1e8
    assert {"torch", "clarity-bench"} < set(record.versions)


def test_pruning_keeps_scores_and_unfinished_work(bench, sample):
    run = cb.run("tfidf", workspace=sample)
    unfinished = sample.store.fits.scratch("0" * 16)
    unfinished.mkdir(parents=True)
    assert bench.json("runs")[0]["weights_bytes"] > 0
    assert bench.json("runs", "--prune")[0]["weights_bytes"] > 0  # that is for CLARITY's runs
    assert bench.json("runs", "--prune", "--benchmark", "sample")[0]["weights_bytes"] == 0
    assert cb.run("tfidf", workspace=sample).cached
    assert unfinished.exists()
    assert bench.json("runs", "--prune-unfinished", "--delete", run.id) == []
    assert not unfinished.exists()


def test_pruning_a_run_spares_the_weights_of_another(sample):
    kept = cb.run("majority", workspace=sample)
    cb.prune(cb.run("majority", settings={"seeds": "42,43"}, workspace=sample).id, workspace=sample)
    assert set(sample.store.fits.stored()) == fits(kept)


def test_a_run_under_way_is_not_pruned(bench, install):
    body = "def fit(self, *p): import sys; print('in', file=sys.stderr); input(); super().fit(*p)"
    install("slow", plugin("slow", body))
    words = "run", "--system", "slow", "--benchmark", "sample"
    process = bench.start(*words, stdin=subprocess.PIPE)
    assert "in\n" in process.stderr
    assert "under way" in bench.refusal("runs", "--prune-unfinished")
    assert "macro-F1" in process.communicate("\n")[0]


def test_the_code_that_a_plugin_builds_on_is_in_its_key(sample, install):
    install("mine", "import helper, other\n" + plugin("mine"))
    keys = set()
    for helper, other in ((1, 1), (2, 1), (2, 2)):
        Path("site/helper.py").write_text(f"value = {helper}")
        install("other", plugin("other", f"value = {other}"))
        keys |= fits(cb.run("mine", workspace=sample))
    assert len(keys) == 3
    with pytest.raises(cb.BenchError, match="importable module"):
        cb.run(cb.System("script", "", "__main__:Mine"), workspace=sample)


def test_a_data_file_of_the_plugin_is_in_its_key(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    Path("packaged/__pycache__").mkdir(parents=True)
    digests = []
    for name in ("__init__.py", "prompt.txt", "__pycache__/a.pyc", ".DS_Store"):
        Path("packaged", name).touch()
        digests.append(code_digest("packaged:Model"))
    assert digests[0] != digests[1] == digests[2] == digests[3]


@pytest.mark.parametrize("fault", ['"format": 3', '"format": 2, "edited": 1'])
def test_nothing_is_pruned_while_a_run_is_unreadable(bench, sample, fault):
    unreadable, other = cb.run_all(["majority", "tfidf"], workspace=sample)
    manifest = sample.store.runs.path(unreadable.id) / "run.json"
    manifest.write_text(manifest.read_text().replace('"format": 2', fault))
    for words in (["--prune-unfinished"], ["--prune"], ["--delete", other.id]):
        assert "Nothing is deleted" in bench.refusal("runs", *words, "--benchmark", "sample")
    assert len(sample.store.fits.stored()) == len(sample.store.runs.stored()) == 2


@pytest.mark.parametrize("way", ["the first command", "the advice"])
def test_truncated_weights_are_repaired(bench, sample, way):
    made = "run", "--system", "tfidf", "--benchmark", "sample"
    run = bench.json(*made)["run"]
    DAMAGE["cut off"](next(Path("store/fits").rglob("weights.safetensors")))
    words = "predict", run, "--question", "Who?", "--answer", "Me."
    advice = bench.refusal(*words).partition(": bench ")[2].split()
    bench(*(advice if way == "the advice" else made))
    assert bench.json(*words)["clarity"]["label"]


def test_two_files_of_a_team_at_once_make_one_run(sample, monkeypatch):
    write = cb.Run.write
    monkeypatch.setattr(cb.Run, "write", lambda *parts: time.sleep(0.3) or write(*parts))
    for label in ("Ambivalent", "Dodging"):
        Path(label).write_text(f"{label}\n" * 30)
    context = multiprocessing.get_context("fork")
    options = {"name": "team", "workspace": sample}
    processes = [
        context.Process(target=cb.score, args=[file], kwargs=options)
        for file in ("Ambivalent", "Dodging")
    ]
    for step in (context.Process.start, context.Process.join):
        list(map(step, processes))
    (run,) = cb.stored_runs()
    assert list(run.scores) == ["clarity", "evasion"]


def test_a_cached_run_comes_from_a_store_that_cannot_be_written(bench):
    words = "run", "--system", "tfidf", "--benchmark", "sample"
    first = bench.json(*words)
    for folder in map(Path, ["store/locks", "store/asked", "store/unfinished"]):
        shutil.rmtree(folder)
        folder.touch()  # which keeps even root from writing there
    assert bench.json(*words) == first | {"cached": True}
    assert bench.json("predict", first["run"], "--question", "Who?", "--answer", "Me.")


def test_the_copy_of_extra_rows_goes_with_its_last_run(sample):
    Path("more.csv").write_text("question,answer,evasion\nNew?,Hm.,Dodging\n")
    runs = cb.run_all(["majority", "tfidf"], train_extra="more.csv", workspace=sample)
    for run, left in zip(runs, (1, 0), strict=True):
        cb.delete(run.id, workspace=sample)
        assert len(list(Path("store").rglob("more.csv"))) == left
        assert len(sample.store.outputs.stored()) == left


def test_runs_lists_only_the_benchmark_that_is_named(bench, own):
    for benchmark in ("own", "sample"):
        bench("run", "--system", "majority", "--benchmark", benchmark)
    assert [run["benchmark"] for run in bench.json("runs", "--benchmark", "own")] == ["own"]
    assert len(bench.json("runs")) == 2
