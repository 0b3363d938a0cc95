import csv
from pathlib import Path
from zipfile import ZipFile

import pytest

import clarity_bench as cb
from clarity_bench.report.markdown_pages import render_pages, with_results
from clarity_bench.report.published import published_results
from clarity_bench.store.committed import committed_results, restore
from helpers import ROOT, probabilities

COMMITTED = committed_results(ROOT / "leaderboards")


@pytest.fixture(scope="module")
def workspaces():
    """Lets the tests of the committed runs read the data once."""
    return {}


@pytest.mark.parametrize("result", COMMITTED, ids=lambda result: result.folder.name)
def test_each_committed_score_follows_from_its_predictions(real, workspaces, result):
    run = restore(result, workspaces.setdefault("real", real))
    assert set(run.scores) == set(result.scores)
    for task, stated in result.scores.items():
        assert run.signature(task) == stated["signature"]
        assert run.scores[task].macro_f1 == pytest.approx(stated["macro_f1"], abs=1e-12)
        assert run.scores[task].ci95 == pytest.approx(stated["ci95"], abs=0.005)


def test_the_committed_pages_are_current():
    for name, text in render_pages(COMMITTED).items():
        assert (ROOT / "leaderboards" / name).read_text() == text, "run `bench publish`"


@pytest.mark.parametrize(
    ("task", "others"),
    [("clarity", ["chunk-maxpool", "nli-hierarchical"]), ("evasion", ["chunk-maxpool"])],
)
def test_the_committed_paired_tests_are_those_of_the_committed_runs(real, task, others):
    page = (ROOT / "leaderboards" / f"paired-{task}.md").read_text()
    for pair in cb.compare("taxonomy", *others, task=task, workspace=real).pairs:
        assert f" {pair['difference']:.3f} |" in page


def test_each_system_on_the_boards_has_a_submission_for_each_task():
    tasks = cb.Workspace().benchmark.tasks
    for system in (each for each in cb.systems() if each.name not in ("llm-prompt", "lora")):
        profile = "quick" if "quick" in system.profiles else "default"
        for task in system.tasks or tasks:
            name = f"{system.name}@{profile}.{task}.zip"
            with ZipFile(ROOT / "leaderboards" / "submissions" / name) as archive:
                labels = archive.read("prediction").decode().splitlines()
            assert len(labels) == 237
            assert set(labels) <= set(tasks[task].labels)


def test_each_submission_equals_its_committed_test_run():
    runs = {each.record.name: each.folder for each in COMMITTED if each.folder.suffix == ".test"}
    checked = 0
    for path in (ROOT / "leaderboards" / "submissions").glob("*.zip"):
        name, _, task = path.stem.rpartition(".")
        if name in runs:
            rows = csv.DictReader((runs[name] / "predictions.csv").read_text().splitlines())
            with ZipFile(path) as archive:
                labels = archive.read("prediction").decode().splitlines()
            assert labels == [row[f"label.{task}"] for row in rows], path.name
            checked += 1
    assert checked


def test_the_boards_name_the_profiles_that_have_not_been_run():
    for board in cb.leaderboard("dev", "test", "cv").boards:
        if board.qualifiers:
            continue
        (note,) = (note for note in board.notes if note.startswith("Not run: "))
        named = set(note.removeprefix("Not run: ").removesuffix(".").split(", "))
        able = (each for each in cb.systems() if board.task in (each.tasks or [board.task]))
        profiles = {f"{each.name}@{profile}" for each in able for profile in each.profiles}
        assert named == profiles - {
            r.record.name for r in COMMITTED if r.record.split == board.split
        }


def test_the_readmes_table_is_current():
    readme = (ROOT / "README.md").read_text()
    assert "<!-- results -->" in readme
    assert with_results(readme, COMMITTED) == readme, "run `bench publish`"


def test_publish_rewrites_only_the_table_in_a_readme():
    Path("README.md").write_text("Mine\n<!-- results -->old<!-- /results -->\nMine too\n")
    assert Path("README.md") in cb.publish()
    first, _, _, _, _, *rows, _, _, last = Path("README.md").read_text().splitlines()
    assert (first, last, len(rows)) == ("Mine", "Mine too", len(published_results().summary))
    assert all("not run" in row for row in rows)
    assert any("0.70 / 0.45" in row for row in rows)
    Path("README.md").write_text("No markers")
    assert Path("README.md") not in cb.publish()


def test_a_published_run_has_no_text_or_gold_and_comes_back_whole(bench, sample, tmp_path):
    run = cb.run("tfidf", workspace=sample)
    bench("publish", "tfidf", "--benchmark", "sample")
    folder = Path("leaderboards/runs/sample/tfidf@default.dev")
    header = next(csv.reader((folder / "predictions.csv").read_text().splitlines()))
    assert {name.partition(".")[0] for name in header} == {"id", "group", "fold", "label", "p"}
    assert str(tmp_path) not in (folder / "run.json").read_text()
    assert f"{run.scores['evasion'].macro_f1:.3f}" in Path("leaderboards/README.md").read_text()
    elsewhere = cb.Workspace("sample", runs_dir="empty")
    back = cb.find_run("tfidf", committed=True, workspace=elsewhere)
    assert back.figures("evasion") == run.figures("evasion")
    assert probabilities(back) == pytest.approx(probabilities(run))
    for workspace in (elsewhere, sample):
        assert [row.run for row in cb.leaderboard(workspace=workspace).rows] == [run.id] * 2
    scored = cb.score(folder / "predictions.csv", workspace=sample)
    assert scored.labels("clarity") == run.labels("clarity")


def test_a_name_stays_inside_the_folder(sample):
    Path("file").write_text("Ambivalent\n" * 30)
    folder = cb.publish(cb.score("file", name="../../up", workspace=sample))[0]
    assert folder.resolve().parent == Path("leaderboards/runs/sample").resolve()


def test_a_limited_run_or_a_foreign_page_is_refused(sample):
    with pytest.raises(cb.BenchError, match="limited"):
        cb.publish(cb.run("majority", limit=5, workspace=sample))
    Path("README.md").write_text("Mine")
    with pytest.raises(cb.BenchError, match="isn't a rendered page"):
        cb.publish(to=".")
    assert Path("README.md").read_text() == "Mine"


def test_a_name_brings_all_its_seeds_and_only_its_split(sample):
    cb.run_all(["majority"], seeds=3, workspace=sample)
    with pytest.raises(cb.BenchError, match="no run on cv"):
        cb.publish("majority", split="cv", workspace=sample)
    cb.publish("majority", workspace=sample)
    cb.delete("majority", workspace=sample)
    assert cb.stored_runs() == []
    assert {(row.seeds, row.committed) for row in cb.leaderboard(workspace=sample).rows} == {
        (3, True)
    }


def test_a_damaged_committed_run_costs_only_a_warning(bench, sample):
    (folder, *_) = cb.publish(cb.run("majority", workspace=sample), workspace=sample)
    (folder / "predictions.csv").unlink()
    result = bench("compare", "--benchmark", "sample", "--runs-dir", "empty")
    assert ("is damaged" in result.stderr, "majority@default" in result.stdout) == (True, True)
