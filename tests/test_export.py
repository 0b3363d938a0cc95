import zipfile
from pathlib import Path

import pytest

import clarity_bench as cb
from helpers import edit_rows


def test_a_submission_has_prediction_at_its_root(bench, sample):
    cb.run("tfidf", workspace=sample)
    bench("export", "tfidf", "--task", "evasion", "-o", "a/b/c.zip", "--benchmark", "sample")
    test = cb.run("tfidf", "test", workspace=sample)
    assert test.cached
    assert len(sample.store.fits.stored()) == 1
    with zipfile.ZipFile("a/b/c.zip") as archive:
        assert archive.namelist() == ["prediction"]
        assert archive.read("prediction").decode().splitlines() == test.labels("evasion")


def test_an_export_of_dev_scores_as_its_run(sample):
    run = cb.run("tfidf", workspace=sample)
    cb.export(run.id[:6], "clarity", "a.zip", "dev", workspace=sample)
    scored = cb.score("a.zip", workspace=sample)
    assert scored.scores["clarity"].macro_f1 == run.scores["clarity"].macro_f1
    assert scored.signature("clarity") == run.signature("clarity")


def test_a_neural_run_with_overrides_is_exported_by_its_id(tiny, sample):
    run = cb.run("chunk-maxpool", profile="quick", settings=tiny, workspace=sample)
    exported = cb.export(run.id, "clarity", "a.zip")
    assert (exported.name, exported.record.split) == (run.name, "test")
    assert exported.record.fits == run.record.fits
    with pytest.raises(cb.BenchError, match=f"(?s)no full run without overrides.*{run.id}"):
        cb.export("chunk-maxpool", "clarity", "a.zip", workspace=sample)


def test_a_limited_run_is_not_exported(sample):
    with pytest.raises(cb.BenchError, match="without --limit"):
        cb.export(cb.run("majority", "test", limit=5, workspace=sample), "clarity", "a.zip")
    assert not Path("a.zip").exists()


def test_an_export_never_trains(own):
    workspace = cb.Workspace("own")
    run = cb.run("majority", workspace=workspace)
    cb.prune(workspace=workspace)
    with pytest.raises(cb.BenchError, match=r"were pruned.*bench run --system majority"):
        cb.export(run, "clarity", "a.zip", workspace=workspace)
    assert workspace.store.fits.stored() == []


def test_an_export_is_for_the_test_file_as_it_is_now(own):
    run = cb.run("majority", "test", workspace=cb.Workspace("own"))
    edit_rows(own / "test.jsonl", list.pop)
    assert len(cb.export(run, "clarity", "a.zip").items.ids) == 13
    (own / "test.jsonl").unlink()
    assert cb.export(run, "clarity", "a.zip").id == run.id
