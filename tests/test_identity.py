"""What a fit's key holds, what a name means, and which fits a run uses."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import clarity_bench as cb
from clarity_baselines import TfidfSettings
from clarity_bench.plugin.code import code_digest
from clarity_bench.runner import MATHEMATICS
from helpers import chunked, edit_rows, plugin, probabilities

SAMPLE = "--benchmark", "sample"
PAIR = "--question", "Why?", "--answer", "No."
REVERSED = "def decode(self, o): return super().decode({t: p[:, ::-1] for t, p in o.items()})"


def keys(run):
    return [fit["key"] for fit in run.record.fits]


def test_a_fit_describes_itself(tiny, sample):
    run = chunked(tiny, "validation")
    fit = sample.store.fits.read(*keys(run))
    described = fit["description"]
    assert (described["system"], described["package"]) == ("chunk-maxpool", "clarity-bench")
    assert described["settings"]["window"] == 32
    assert len(described["settings"]["encoder"]) == 16  # a digest of the folder's contents
    assert fit["rows"]["validation"] == run.items.ids
    assert sorted(fit["rows"]["train"] + run.items.ids) == sorted(sample.split("train").ids)


def test_the_folds_do_not_depend_on_scikit_learn(sample, monkeypatch):
    on_dev = cb.run("tfidf", settings={"folds": 3}, workspace=sample)
    monkeypatch.setitem(sys.modules, "sklearn.model_selection", None)
    run = cb.run("tfidf", "cv", settings={"folds": 3}, workspace=cb.Workspace("sample"))
    assert keys(run) == keys(on_dev)
    assert [round(score.macro_f1, 3) for score in run.scores.values()] == [0.493, 0.308]


def test_folds_that_were_drawn_otherwise_are_other_fits(sample, monkeypatch):
    before = cb.run("tfidf", settings={"folds": 3}, workspace=sample)
    monkeypatch.setattr(
        "clarity_bench.data.folds._assign", lambda _, units, *__: np.array(units) % 3
    )
    run = cb.run("tfidf", "cv", settings={"folds": 3}, workspace=sample)
    assert not set(keys(run)) & set(keys(before))
    assert run.scores["clarity"].macro_f1 < 0.6


def test_tfidf_keeps_the_same_words_on_every_cpu(bench):
    words = "run", "--system", "tfidf", "--set", "vocabulary=300", *SAMPLE
    bench(*words)
    older = os.environ | {"NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR X86_V3"}
    bench.start(*words, "--runs-dir", "older", env=older).communicate()
    ours, theirs = (next(Path(store).rglob("terms.json")) for store in ("store", "older"))
    assert ours.read_text() == theirs.read_text()


@pytest.mark.parametrize(
    ("edited", "is_same"),
    [
        ('"""Other."""\n# new\ndef f(a,\n      b=2):\n    """Doc."""\n    return (a+b)', True),
        ("def f(a, b=2):\n    return a + b\n    'an attribute docstring'", True),
        ("def f(a, b=3):\n    return a + b", False),
        ("def f(a, b=2.0):\n    return a + b", False),
        ("def f(a, b=2):\n    return b + a", False),
        ("def f(a, *, b=2):\n    return a + b", False),
    ],
)
def test_only_what_code_does_is_in_its_digest(install, edited, is_same):
    install("mine", "def f(a, b=2):\n    return a + b")
    before = code_digest("mine:f")
    install("mine", edited)
    assert (code_digest("mine:f") == before) == is_same


def test_a_docstring_that_the_code_reads_is_in_its_digest(install):
    digests = set()
    for prompt in ("Be brief.", "Be long."):
        install("mine", f'"""{prompt}"""\nPROMPT = __doc__')
        digests.add(code_digest("mine:f"))
    assert len(digests) == 2


def test_a_setting_that_the_harness_adds_changes_no_key():
    class Later(cb.NeuralSettings):
        __module__ = cb.NeuralSettings.__module__
        added: bool = False

    values = {"encoder": "some/model@1", "epochs": 5}
    assert Later(**values).key_values() == cb.NeuralSettings(**values).key_values() == values
    assert Later(**values, added=True).key_values() != values
    assert Later(added=True).restore(values) == Later(**values)


def test_systems_that_differ_only_in_a_default_share_no_fit(sample):
    class Small(TfidfSettings):
        vocabulary: int = 5

    class Seeded(TfidfSettings):
        seed: int = 5

    model = "clarity_baselines.tfidf:Tfidf"
    own = [cb.System(each.__name__, "", model, {"default": each()}) for each in (Small, Seeded)]
    runs = cb.run_all([*own, "tfidf"], workspace=sample)
    assert len({key for run in runs for key in keys(run)}) == 3


def test_a_name_means_the_run_on_todays_items(own):
    def run():
        return cb.run("majority", workspace=cb.Workspace("own"))

    first, whole = run(), (own / "dev.jsonl").read_text()
    edit_rows(own / "dev.jsonl", list.pop)
    run()
    (own / "dev.jsonl").write_text(whole)
    assert cb.find_run("majority", workspace=cb.Workspace("own")).id == first.id


RANDOM = """def fit(self, *parts):
        super().fit(*parts)
        self.priors = {t: np.random.dirichlet(p + 1) for t, p in self.priors.items()}"""


def test_a_run_never_outlives_a_refit_that_gave_other_weights(sample, install):
    install("unsteady", plugin("unsteady", RANDOM))
    before = cb.run("unsteady", workspace=sample)
    cb.export(before, "clarity", "a.zip", workspace=sample)
    cb.prune(workspace=sample)
    after = cb.run("unsteady", refit=True, workspace=sample)
    assert not np.allclose(probabilities(after), probabilities(before))
    loaded = cb.load("unsteady", workspace=sample).predict(sample.split("dev").examples)
    exported = cb.export("unsteady", "clarity", "a.zip", workspace=sample)
    assert loaded["clarity"].probabilities[0] == pytest.approx(probabilities(after)[0])
    assert probabilities(exported)[0] == pytest.approx(probabilities(after)[0])


def test_a_displaced_run_and_a_fit_on_part_of_train_are_named(bench, install):
    install("my_plugin", plugin("mine"))
    first = bench.json("run", "--system", "mine", *SAMPLE)["run"]
    install("my_plugin", plugin("mine", "edited = True"))
    assert f"{first} on dev" in bench("run", "--system", "mine", "--split", "cv", *SAMPLE).stderr
    assert "without the rows that it scored" in bench("predict", "mine", *PAIR, *SAMPLE).stderr


def test_a_comment_changes_nothing_and_a_statement_makes_the_name_mean_a_new_run(sample, install):
    def run(body):
        install("my_plugin", plugin("mine", body))
        return cb.run("mine", workspace=sample)

    def named():
        (row,) = cb.leaderboard(task="clarity", workspace=sample).rows
        assert row.run == cb.find_run("mine", workspace=sample).id
        return row.run

    first = run("a = 1")
    assert run('"""A docstring."""\n    a  =  1  # a comment').cached
    assert cb.export("mine", "clarity", "a.zip", workspace=sample).record.fits == first.record.fits
    second = run("a = 2")
    assert keys(second) != keys(first)
    assert named() == second.id
    assert keys(cb.export(first.id, "clarity", "a.zip", workspace=sample)) == keys(first)
    assert named() == second.id
    assert run("a = 1").cached
    assert named() == first.id


@pytest.mark.parametrize("split", ["dev", "validation", "cv"])
def test_after_an_edit_old_fits_are_used_only_if_they_predict_as_they_did(
    bench, sample, install, split
):
    install("my_plugin", plugin("mine"))
    run = cb.run("mine", split, settings={"folds": 2}, workspace=sample)
    bench("save", run.id, "saved")
    commands = [
        ("predict", run.id, *PAIR),
        ("predict", "saved", *PAIR),
        ("save", run.id, "again"),
        ("export", run.id, "--task", "clarity", "-o", "a.zip"),
    ]
    for body, fault in ((REVERSED, "predicts otherwise"), ("def load(self, f): 1 / 0", "fails")):
        install("my_plugin", plugin("mine", body))
        for words in commands:
            assert fault in bench.refusal(*words)
    assert "bench run --system mine" in bench.refusal(*commands[0])
    install("my_plugin", plugin("mine", "harmless = True"))
    for words in commands:
        assert "Warning" not in bench(*words).stderr
    assert sorted(keys(run)) == sample.store.fits.stored()


def test_thresholds_of_each_fold_are_pooled_for_an_export(tiny_nli, sample):
    options = {"settings": tiny_nli | {"folds": 2}, "profile": "quick"}
    run = cb.run("nli-hierarchical", "cv", workspace=sample, **options)
    exported = cb.export(run, "clarity", "a.zip", workspace=sample)
    elsewhere = cb.Workspace("sample", runs_dir="elsewhere")
    direct = cb.run("nli-hierarchical", "test", workspace=elsewhere, **options)
    assert (exported.id, exported.record.calibration) == (direct.id, direct.record.calibration)


def test_a_fit_from_other_training_data_says_so(bench, own):
    where = "--benchmark", "own"
    bench("run", "--system", "tfidf", *where)
    commands = ("predict", "tfidf", *PAIR), ("export", "tfidf", "--task", "clarity", "-o", "a.zip")
    for is_edited in (False, True):
        for words in commands:
            assert ("fitted on other data" in bench(*words, *where).stderr) == is_edited
        edit_rows(own / "train.jsonl", list.pop)


def test_two_folders_with_one_benchmark_name_are_kept_apart(bench, own, monkeypatch, tmp_path):
    def project(name, label):
        shutil.copytree(own, tmp_path / name / "own")
        shutil.copy(tmp_path / "benchmarks.toml", tmp_path / name)
        monkeypatch.chdir(tmp_path / name)
        edit_rows(Path("own/train.jsonl"), lambda rs: [r.update(clarity_label=label) for r in rs])

    def label():
        return bench.json("predict", "majority", *PAIR, "--benchmark", "own")["clarity"]["label"]

    project("first", "Clear Reply")
    bench("run", "--system", "majority", "--benchmark", "own")
    project("second", "Ambivalent")
    assert "no full run" in bench.refusal("predict", "majority", *PAIR, "--benchmark", "own")
    assert bench.json("compare", "--benchmark", "own")["rows"] == []
    bench("run", "--system", "majority", "--benchmark", "own")
    assert label() == "Ambivalent"
    monkeypatch.chdir((tmp_path / "first").rename(tmp_path / "moved"))
    assert label() == "Clear Reply"


def test_a_missing_plugin_is_named_by_its_package(bench, install):
    install("my_plugin", plugin("mine"))
    run = bench.json("run", "--system", "mine", *SAMPLE)["run"]
    bench("save", run, "saved")
    install("my_plugin", "")
    for source in (run, "saved"):
        assert "the package my-plugin" in bench.refusal("predict", source, *PAIR)


def test_a_rerun_that_differs_never_stands_in_for_the_committed_row(sample):
    run = cb.run("tfidf", workspace=sample)
    (folder, *_) = cb.publish(run, workspace=sample)
    document = json.loads((folder / "run.json").read_text())
    document["scores"]["clarity"]["macro_f1"] = 0.123  # as other hardware might give
    (folder / "run.json").write_text(json.dumps(document))
    (board,) = cb.leaderboard(task="clarity", workspace=sample).boards
    assert [(row.run, row.committed) for row in board.rows] == [(run.id, False), (run.id, True)]
    assert "both show" in str(board.table().notes)


KNOWN = {
    4: {
        "roberta": [0.3647, 0.428, 0.2073, 0.3584, 0.4503, 0.1913],
        "modernbert": [0.4796, 0.2243, 0.2961, 0.5329, 0.2609, 0.2062],
        "deberta-v3": [0.2795, 0.1334, 0.5871, 0.2884, 0.4975, 0.2141],
        "distilbert": [0.1747, 0.2653, 0.56, 0.1849, 0.3037, 0.5113],
    }
}
"""By version of the mathematics and architecture: the probabilities that the recipe below gives."""


@pytest.mark.parametrize("architecture", ["roberta", "modernbert", "deberta-v3", "distilbert"])
def test_the_mathematics_has_not_changed_without_its_version(encoders, tiny, architecture):
    """If this fails, stored fits no longer match new ones. Raise MATHEMATICS, and renew KNOWN."""
    folder = Path(shutil.copytree(encoders(architecture), "encoder"))
    weights, rng = load_file(folder / "model.safetensors"), np.random.RandomState(0)
    drawn = {
        k: rng.normal(weights[k].ndim == 1 and "weight" in k, 0.3, weights[k].shape)
        for k in sorted(weights)
    }
    weights = {name: torch.tensor(each, dtype=torch.float32) for name, each in drawn.items()}
    save_file(weights, folder / "model.safetensors")  # the same under any transformers
    changes = {"encoder": "encoder", "learning_rate": 0.01, "batch_size": 8, "validation": 0}
    changes |= {"encoder_dropout": 0.1, "freeze_embeddings": False, "loss": "weighted"}
    found = probabilities(chunked(tiny | changes, limit=24))[:2].ravel()
    assert found == pytest.approx(KNOWN[MATHEMATICS][architecture], abs=1e-3)


def test_the_code_digest_is_the_same_in_every_python(install):
    install("mine", "def f(a):\n  return f'{a!r}'")
    assert code_digest("mine:f") == "5481923f65fdc7a2"


def test_the_defaults_that_keys_leave_out_have_not_changed():
    """A changed default would let old fits pass for new ones. Only add to these."""
    known = {
        **{"seed": 42, "encoder_dropout": None, "freeze_embeddings": False, "encoder_layers": None},
        **{"frozen_layers": 0, "epochs": 3, "patience": None, "batch_size": 16, "head_rate": 1},
        **{"learning_rate": 5e-5, "warmup": 0.1, "schedule": "linear", "weight_decay": 0.01},
        **{"clip": 1, "compile": False},
    }
    assert known.items() <= cb.NeuralSettings().model_dump().items()
