import json
import os
from pathlib import Path

import pytest
import torch

import clarity_bench as cb
from clarity_bench.base.hardware import Device
from clarity_bench.plugin.registry import find_system
from helpers import edit_rows, sets

RUN = "run", "--benchmark", "sample", "--system"


def test_run_prints_one_json_object_for_each_system(bench):
    output = bench(*RUN, "majority", "--system", "tfidf", "--format", "json").stdout
    results = list(map(json.loads, output.splitlines()))
    assert [each["system"] for each in results] == ["majority", "tfidf"]
    keys = {"run", "system", "profile", "split", "items", "cached", "signature", "scores"}
    assert keys <= set(results[1])
    score = results[1]["scores"]["evasion"]
    assert score["ci95"][0] < score["macro_f1"] < score["ci95"][1]
    assert 0 < score["accuracy"] < 1


def test_the_default_job_runs_with_its_real_encoder(bench):
    result = bench(*RUN, "chunk-maxpool", "--device", "cpu", "--limit", 24)
    assert "profile quick" in result.stderr.splitlines()[0]
    assert result.stdout.startswith("chunk-maxpool@quick+limit=24 on sample dev")


def test_cuda_gets_the_paper_profile_and_others_the_quick_one():
    system = find_system("chunk-maxpool")
    chosen = [
        system.choose_profile(None, Device(each, "", True, 80e9))
        for each in ("cuda:0", "mps", "cpu")
    ]
    assert chosen == ["paper", "quick", "quick"]


def test_the_paper_profile_on_a_cpu_gives_its_time_before_it_trains(bench, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("clarity_bench.runner.model.load_encoder", stop)
    log = bench.refusal(*RUN, "chunk-maxpool", "--profile", "paper", "--device", "cpu")
    assert "estimated time" in log


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["chunk-maxpol"], "Did you mean 'chunk-maxpool'"),
        (["tfidf", "--split", "Dev"], "Did you mean 'dev'"),
        (["tfidf", "--split", "train"], "--split validation"),
        (["tfidf", "--benchmark", "smaple"], "Did you mean 'sample'"),
        (["tfidf", "--device", "gpu"], "Choose from: auto, cpu, cuda"),
        (["tfidf", "--limit", "0"], "1 or more"),
        (["tfidf", "--set", "c"], "NAME=VALUE"),
        (["tfidf", "--set", "c=nan"], "finite"),
        (["tfidf", "--set", "tasks=evasoin"], "Did you mean 'evasion'"),
        (["tfidf", "--set", "folds=200"], "too few"),
        (["tfidf", "--system", "majority", "--set", "c=2"], "Unknown setting 'c'"),
        (["first-chunk", "--profile", "qiuck"], "Did you mean 'quick'"),
        (["first-chunk", "--set", "epoch=2"], "Did you mean 'epochs'"),
        (["first-chunk", "--set", "dropout=1.5"], "dropout=1.5: Input should be less than 1"),
        (["chunk-maxpool", "--set", "stride=999"], "would skip text"),
        (["first-chunk", "--set", "encoder=no/such/folder"], "Can't load the model"),
    ],
)
def test_bad_input_is_refused_with_a_remedy_before_any_work(bench, words, message):
    assert message in bench.refusal(*RUN, *words)
    assert bench.json("runs") == []


def test_a_model_that_cannot_be_downloaded(bench, tmp_path):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    process = bench.start(*RUN, "chunk-maxpool", "--profile", "quick", env=environment)
    message = process.communicate()[1]
    assert process.returncode == 1
    assert "Can't load the model" in message
    assert "Traceback" not in message


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_cuda_without_a_gpu(bench):
    assert "--device cpu" in bench.refusal(*RUN, "chunk-maxpool", "--device", "cuda")


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"learning_rate": 1e30}, "diverged"), ({"window": 400}, "this encoder takes 128")],
)
def test_a_fit_that_fails_stores_nothing(bench, tiny, sample, changes, message):
    assert message in bench.refusal(*RUN, "chunk-maxpool", *sets(tiny | changes))
    assert sample.store.fits.stored() == []


def test_a_board_ranks_runs_among_the_published_rows_of_their_split(bench, real, shared):
    bench("score", shared / "predictions" / "b-and-b_dev_task1.txt", "--name", "theirs")
    rows = bench.json("compare", "--split", "dev", "--task", "clarity")["rows"]
    assert [row["macro_f1"] for row in rows] == sorted((r["macro_f1"] for r in rows), reverse=True)
    kinds = {row["name"]: row["kind"] for row in rows}
    assert (kinds["theirs"], kinds["TeleAI"]) == ("imported", "published")
    assert "SG-UniBuc-NLP" not in kinds  # it has no dev score
    assert len({row["signature"] for row in rows}) == 1


def test_the_sample_is_never_ranked_with_clarity(bench, sample):
    run = cb.run("tfidf", workspace=sample)
    assert run.id not in [row["run"] for row in bench.json("compare")["rows"]]
    assert {row["run"] for row in bench.json("compare", "--benchmark", "sample")["rows"]} == {
        run.id
    }
    assert "model-labelled" in bench("compare", "--benchmark", "sample").stdout


def test_runs_on_other_data_get_their_own_board(own):
    cb.run("majority", workspace=cb.Workspace("own"))
    edit_rows(own / "dev.jsonl", list.pop)
    cb.run("tfidf", workspace=cb.Workspace("own"))
    boards = cb.leaderboard(task="clarity", workspace=cb.Workspace("own")).boards
    assert [len(board.rows) for board in boards] == [1, 1]


def test_a_systems_settings_are_listed_for_each_profile(bench):
    shown = bench("systems", "chunk-maxpool").stdout
    assert ["window", "512"] in [line.split()[:2] for line in shown.splitlines()]
    words = " ".join(shown.split())
    assert "window Tokens in a window." in words
    assert "batch_size Examples in one optimizer step." in words  # an inherited one


def test_a_store_that_cannot_be_written_is_named(bench):
    Path("file").touch()
    assert "Can't write" in bench.refusal(*RUN, "majority", "--runs-dir", "file/below")
