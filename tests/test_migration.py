"""What the release of format 1 wrote opens whole. It is run from the repository's history."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from zipfile import ZipFile

import pytest

import clarity_bench as cb
from clarity_bench.base.files import checksums
from helpers import ROOT

RELEASE = "7450fc3"
WRITER = """
import json, sys
from pathlib import Path
import clarity_bench as cb

assert "release" in cb.__file__
encoder, deberta, nli = sys.argv[1:]
sample = cb.Workspace("sample", runs_dir="store")
small = {"encoder": encoder, "epochs": 1, "learning_rate": 1e-3}
chunks = small | {"window": 32, "stride": 32, "folds": 2}
pairs = small | {"nli_model": nli, "max_length": 32, "nli_length": 32}
Path("more.csv").write_text("question,answer,evasion\\nNew?,Hm.,Dodging\\n")
Path("theirs.txt").write_text("Ambivalent\\n" * 30)
requests = {
    "tfidf": ("tfidf", "dev", {}),
    "extra": ("majority", "dev", {"train_extra": "more.csv"}),
    "folds": ("chunk-maxpool", "cv", {"settings": chunks}),
    "thresholds": ("nli-hierarchical", "validation", {"settings": pairs}),
    "taxonomy": ("taxonomy", "dev", {"settings": small | {"encoder": deberta}}),
}
runs = {
    name: cb.run(system, split, profile="quick", device="cpu", workspace=sample, **options)
    for name, (system, split, options) in requests.items()
}
runs["ensemble"] = cb.ensemble(runs["tfidf"], runs["taxonomy"], name="mix", workspace=sample)
found = {}
for name, run in runs.items():
    fitted = cb.load(run, device="cpu", workspace=sample)
    fitted.save(f"saved/{name}")
    labels = fitted.predict(sample.split("test").examples)["clarity"].labels
    found[name] = {"id": run.id, "name": run.name, "labels": labels.tolist()}
    found[name]["scores"] = {task: run.figures(task) for task in run.scores}
cb.run("majority", "cv", workspace=sample)
cb.run("majority", "validation", settings={"validation": 0.2}, workspace=sample)
cb.score("theirs.txt", name="theirs", workspace=sample)
cb.publish("tfidf", "mix", workspace=sample)
Path("found.json").write_text(json.dumps(found))
cb.new_plugin("old-plain")
cb.new_plugin("old-neural", neural=True)
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory, encoders):
    folder = tmp_path_factory.mktemp("format-1")
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "release", filter="data")
    path = os.pathsep.join(str(folder / "release" / each) for each in ("harness", "plugins"))
    models = map(encoders, ["roberta", "deberta-v3", "nli"])
    command = [sys.executable, "-c", WRITER, *models]
    subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, check=True)
    return folder


@pytest.fixture
def old(release):
    return cb.Workspace("sample", runs_dir=release / "store")


@pytest.mark.parametrize("name", ["tfidf", "extra", "folds", "thresholds", "taxonomy", "ensemble"])
def test_a_run_has_its_scores_and_labels_without_a_refit(release, old, name, caplog):
    expected = json.loads((release / "found.json").read_text())[name]
    fits = release / "store" / "fits"
    before = checksums(fits, fits.rglob("*"))
    run = cb.find_run(expected["id"], workspace=old)
    assert run.name == expected["name"]
    assert {task: run.figures(task) for task in run.scores} == expected["scores"]

    test, labels = old.split("test").examples, run.record.labels["clarity"]
    cb.export(run, "clarity", "a.zip", workspace=old)
    exported = ZipFile("a.zip").read("prediction").decode().splitlines()
    assert exported == [labels[index] for index in expected["labels"]]
    cb.load(run, workspace=old).save("again")
    assert "WARNING" not in caplog.text
    for source in (run, "again", release / "saved" / name):
        found = cb.load(source, device="cpu", workspace=old).predict(test)["clarity"].labels
        assert found.tolist() == expected["labels"]
    assert checksums(fits, fits.rglob("*")) == before


def test_the_boards_and_the_committed_runs(release, old, monkeypatch):
    monkeypatch.chdir(release)
    expected = json.loads(Path("found.json").read_text())
    names = [row.name for row in cb.leaderboard(task="clarity", workspace=old).rows]
    assert len(names) == len(set(names)) == 5
    empty = cb.Workspace("sample", runs_dir="empty")
    for name, key in (("tfidf", "tfidf"), ("mix", "ensemble")):
        run = cb.find_run(name, committed=True, workspace=empty)
        assert run.figures("evasion") == expected[key]["scores"]["evasion"]


def test_held_out_runs_are_marked_by_todays_rule(old):
    runs = {r.record.split: r.record for r in cb.stored_runs(workspace=old) if "majority" in r.name}
    assert (runs["cv"].hidden, runs["cv"].selected) == (True, False)
    assert [fit["fold"] for fit in runs["cv"].fits] == [0, 1, 2, 3, 4]
    assert (runs["validation"].hidden, runs["validation"].selected) == (False, True)


@pytest.mark.parametrize("kind", ["plain", "neural"])
def test_the_releases_scaffolds_install_and_pass_the_check(bench, release, encoders, kind):
    install = "pip", "install", "--no-deps", "--target", "site", release / f"old-{kind}"
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    changes = ["--set", f"encoder={encoders()}"] if kind == "neural" else []
    environment = os.environ | {"PYTHONPATH": "site"}
    shown, log = bench.start(
        "plugin", "check", f"old-{kind}", *changes, env=environment
    ).communicate()
    assert shown.count("ok: ") == 5, log
