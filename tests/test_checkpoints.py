"""An interrupted fit ends as an uninterrupted one would."""

import resource
import signal
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import pytest
import torch

import clarity_bench as cb
from clarity_bench.runner import batching, checkpoint
from clarity_bench.runner.network import Network
from clarity_bench.runner.training import Trainer
from helpers import chunked, new_model, probabilities, sets


@pytest.fixture
def every_step(monkeypatch):
    monkeypatch.setattr(checkpoint, "MOST_LOST_SECONDS", 0)


def interrupt(monkeypatch, owner, method, at):
    """Ctrl-C comes in this call of the method. Gives the list of all its calls."""
    original, calls = getattr(owner, method), []

    def interrupted(self, *arguments):
        calls.append(arguments)
        if len(calls) == at:
            raise KeyboardInterrupt
        return original(self, *arguments)

    monkeypatch.setattr(owner, method, interrupted)
    return calls


def assert_same(resumed, whole):
    assert resumed.record.fits[0]["epochs"] == whole.record.fits[0]["epochs"]
    assert np.array_equal(probabilities(resumed), probabilities(whole))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"learning_rate": 1e-9},
        {"precision": "bf16"},
        {"precision": "fp16"},
        {"frozen_layers": 1},
    ],
    ids=["gaining", "best epoch behind", "bf16", "fp16", "frozen"],
)
def test_a_resume_within_an_epoch_repeats_the_uninterrupted_run(tiny, monkeypatch, changes):
    tiny |= {"epochs": 3, "encoder_dropout": 0.1, "batch_size": 32, **changes}
    whole = chunked(tiny, runs_dir="elsewhere")
    monkeypatch.setattr(checkpoint, "MOST_LOST_SECONDS", 0)
    steps = interrupt(monkeypatch, Trainer, "step", at=8)
    with pytest.raises(KeyboardInterrupt):
        chunked(tiny)
    assert_same(chunked(tiny), whole)
    numbers = [number for number, *_ in steps]
    assert numbers == [*range(8), *range(7, max(numbers) + 1)]  # only the broken step is redone


def test_a_resume_within_validation_goes_on_from_there(tiny, monkeypatch, every_step):
    monkeypatch.setattr(batching, "CPU_TOKENS", 150)
    tiny |= {"epochs": 1, "batch_size": 64}
    whole = chunked(tiny, runs_dir="elsewhere")
    passes = interrupt(monkeypatch, Network, "infer", at=3)
    with pytest.raises(KeyboardInterrupt):
        chunked(tiny)
    assert_same(chunked(tiny), whole)
    ids = [examples[0].windows[0].ids.tolist() for examples, *_ in passes]
    assert ids[3] == ids[2] != ids[0]


def test_no_two_minutes_pass_without_a_checkpoint(tiny, sample, monkeypatch):
    """Every look at the clock finds 7 seconds gone, so this one epoch takes many minutes."""
    clock, saved = count(0, 7), []
    monkeypatch.setattr(checkpoint, "time", type("Clock", (), {"monotonic": clock.__next__}))
    monkeypatch.setattr(checkpoint, "write_sealed", lambda *_: saved.append(next(clock)))
    model = new_model("chunk-maxpool", tiny | {"epochs": 1, "batch_size": 2})
    model.fit(sample.split("train"), sample.split("dev"))
    gaps = [later - earlier for earlier, later in pairwise([0, *saved, next(clock)])]
    assert len(gaps) > 3
    assert 60 < np.median(gaps) <= max(gaps) <= 120


def test_one_stall_causes_one_checkpoint(tiny, sample, monkeypatch):
    clock, saved = (second + 500 * (second > 9) for second in count()), []
    monkeypatch.setattr(checkpoint, "time", type("Clock", (), {"monotonic": clock.__next__}))
    monkeypatch.setattr(checkpoint, "write_sealed", lambda *_: saved.append(1))
    model = new_model("chunk-maxpool", tiny | {"epochs": 1, "batch_size": 4})
    model.fit(sample.split("train"), sample.split("dev"))
    assert len(saved) == 1


def test_each_epoch_records_its_validation_loss(tiny, sample):
    run = chunked(tiny | {"prior_correction": 0}, "validation")
    (fit,) = run.record.fits
    chances = [
        probabilities(run, task)[np.arange(len(gold)), gold[:, 0]]
        for task, gold in run.items.gold.items()
    ]
    recorded = fit["epochs"][fit["best_epoch"] - 1]["validation loss"]
    assert recorded == pytest.approx(-np.log(chances).mean(axis=1).sum(), abs=1e-5)


NAN = torch.tensor([torch.nan]).numpy().tobytes()
DAMAGE = {
    "a flipped bit": lambda data: data[:-99] + bytes([data[-99] ^ 64]) + data[-98:],
    "a zeroed block": lambda data: data[:-8192] + bytes(4096) + data[-4096:],
    "NaN": lambda data: data[:-400] + NAN + data[-396:],
    "cut off": lambda data: data[:1000],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_passed_over(tiny, monkeypatch, caplog, every_step, damage):
    tiny |= {"epochs": 1, "batch_size": 20}
    whole = chunked(tiny, runs_dir="elsewhere")
    interrupt(monkeypatch, Trainer, "step", at=4)
    with pytest.raises(KeyboardInterrupt):
        chunked(tiny)
    _, latest = sorted(Path("store/unfinished").rglob("checkpoint*"))
    latest.write_bytes(DAMAGE[damage](latest.read_bytes()))
    assert_same(chunked(tiny), whole)
    log = caplog.text
    assert "is damaged" in log
    assert "Resuming after step 2 " in log


KILLER = """
import os, signal
from clarity_bench.runner import checkpoint, sealed

folders, save_file = [], sealed.save_file

def save_and_die(tensors, path, metadata):
    save_file(tensors, path, metadata)
    folders.append(path.parent)
    if folders[-3:] == [path.parent] * 3 and path.parent != folders[0]:  # fold 2, step 3
        os.truncate(path, 1000)
        os.kill(os.getpid(), signal.SIGKILL)

sealed.save_file, checkpoint.MOST_LOST_SECONDS = save_and_die, 0
"""


def test_a_kill_while_fold_2_is_saved_resumes_from_the_last_whole_state(bench, tiny, install):
    tiny |= {"folds": 2, "encoder_dropout": 0.1}
    words = "run", "--system", "chunk-maxpool", "--benchmark", "sample", "--device", "cpu"
    install("killer", KILLER)
    process = bench.start(*words, *sets(tiny))
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    install("killer", "")
    log = bench(*words, *sets(tiny)).stderr
    assert "fit 1 of 1" in log
    assert "Resuming after step 2 " in log
    assert_same(chunked(tiny), chunked(tiny, runs_dir="elsewhere"))
    assert not list(Path("store/unfinished").rglob("*.*"))


@pytest.mark.parametrize("batch_size", [200, 60], ids=["the model's write", "a checkpoint's"])
def test_a_full_disk_is_reported_and_loses_no_saved_step(
    tiny, monkeypatch, caplog, every_step, batch_size
):
    tiny |= {"epochs": 1, "validation": 0, "batch_size": batch_size}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    save = checkpoint.TrainingState.save

    def save_then_fill_the_disk(self):
        save(self)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))

    with monkeypatch.context() as patch, pytest.raises(cb.BenchError, match="Make room"):
        patch.setattr(checkpoint.TrainingState, "save", save_then_fill_the_disk)
        try:
            chunked(tiny)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert chunked(tiny).scores
    assert "Resuming after step 1 " in caplog.text
