import json
import shutil
from pathlib import Path

import pytest

import clarity_bench as cb
from clarity_bench.base.files import checksums
from guessing import GUESSING
from helpers import SAMPLE as SAMPLE_FILES
from helpers import chunked, edit_rows, plugin

SAMPLE = "--benchmark", "sample"


def fitted_seeds():
    return Path("fits.log").read_text().split()


def contents():
    store = Path("store")
    return checksums(store, (path for path in store.rglob("*") if "locks" not in path.parts))


def hand_over(run, **changes):
    """The folder that `bench publish` makes of the run, with these changes to its record."""
    folder = cb.publish(run, to="theirs", workspace=cb.Workspace(run.record.benchmark))[0]
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(record | changes))
    return folder


def differences(report):
    return {(each.kind, each.name): each[2:] for each in report.differences}


def test_it_fits_that_seed_again_each_time_and_leaves_the_store_as_it_was(bench, install, sample):
    install("guesser", GUESSING)
    runs = cb.run_all(["guess"], seeds=2, workspace=sample)
    before = contents()
    found = bench.json("reproduce", runs[1].id, *SAMPLE)
    assert (found["verdict"], found["differences"]) == ("identical", [])
    assert found["tasks"]["clarity"]["macro_f1"] == runs[1].scores["clarity"].macro_f1
    assert "identical" in bench("reproduce", "guess", *SAMPLE).stdout
    assert cb.reproduce(runs[0], workspace=sample).same_weights
    assert fitted_seeds() == ["42", "1042", "1042", "42", "42"]
    assert contents() == before


def test_changed_code_is_named_with_the_items_that_it_changed(install, sample):
    install("guesser", GUESSING)
    run = cb.run("guess", workspace=sample)
    install("guesser", GUESSING.replace("default_rng(", "default_rng(1 + "))
    report = cb.reproduce("guess", keep="kept", workspace=sample)
    assert (report.verdict, list(differences(report))) == ("different", [("code", "system")])
    pairs = zip(run.items.ids, run.labels("evasion"), report.run.labels("evasion"), strict=True)
    assert report.agreement["evasion"].changed_items == [item for item, a, b in pairs if a != b]
    assert cb.find_run("guess", workspace=sample).id == run.id
    kept = cb.Workspace("sample", runs_dir="kept")
    assert cb.find_run("guess", workspace=kept).id == report.run.id
    with pytest.raises(cb.BenchError, match="exists already"):
        cb.reproduce("guess", keep="kept", workspace=sample)


def test_the_records_settings_count_and_not_todays_profile(install, sample):
    install("guesser", GUESSING)
    cb.run("guess", workspace=sample)
    profiles = ':Mine", {"default": cb.Settings(seed=7)}'
    install("guesser", GUESSING.replace(':Mine"', profiles))
    report = cb.reproduce("guess", workspace=sample)
    assert (report.verdict, report.run.name) == ("identical", "guess@default+seed=42")
    changed = cb.reproduce("guess", settings={"seed": 9}, workspace=sample)
    assert differences(changed)["settings", "seed"] == ("42", "9")


@pytest.mark.parametrize("options", [{"split": "cv"}, {"split": "test"}, {"limit": 20}])
def test_other_splits_and_trials(sample, options):
    report = cb.reproduce(cb.run("majority", workspace=sample, **options), workspace=sample)
    assert (report.verdict, report.differences) == ("identical", [])


def test_changed_data_is_named(own):
    def again():
        return cb.reproduce(folder)

    folder = hand_over(cb.run("majority", workspace=cb.Workspace("own")))
    edit_rows(own / "train.jsonl", lambda rows: rows.pop())
    edit_rows(own / "dev.jsonl", lambda rows: rows[0].update(reference1="", reference2=""))
    assert set(differences(again())) == {("data", "train"), ("data", "gold of evasion")}
    edit_rows(own / "dev.jsonl", lambda rows: rows[0].update(question="Another?"))
    report = again()
    assert (report.verdict, report.agreement["clarity"].same_labels) == ("unknown", None)
    assert "different items" in str(report)


def test_a_handed_over_run_as_a_folder_a_file_or_a_committed_name(bench, sample):
    run = cb.run("tfidf", settings={"c": 3}, workspace=sample)
    folder = hand_over(
        run, hardware="\x1b[31mAbacus", versions=run.record.versions | {"numpy": "1"}
    )
    shutil.copytree(Path("store/runs", run.id), "stored")
    shutil.copy(folder / "run.json", "alone.json")
    shutil.copytree("theirs", "leaderboards")
    shutil.rmtree("store")
    for reference in (folder, run.name):
        found = bench.json("reproduce", reference, *SAMPLE)
        assert found["verdict"] == "identical"
        assert [each["kind"] for each in found["differences"]] == ["libraries", "hardware"]
    assert bench.json("reproduce", "stored/run.json")["verdict"] == "identical"
    shown = bench("reproduce", "alone.json").stdout
    assert "the scores are the same" in shown
    assert "Abacus" in shown
    assert "\x1b" not in shown
    assert cb.stored_runs() == []


def test_a_stated_score_that_the_predictions_do_not_have_is_reported(sample):
    run = cb.run("majority", workspace=sample)
    stated = {"clarity": {"macro_f1": 0.99, "signature": run.signature("clarity")}}
    report = cb.reproduce(hand_over(run, scores=stated))
    assert report.agreement["clarity"].original_f1 == run.scores["clarity"].macro_f1
    assert "came with 0.990" in str(report)


def test_a_record_chooses_no_code_no_file_and_no_local_setting(bench, install, sample):
    source = plugin("talks", "def load(self, folder): super().load(folder); say(self.settings.to)")
    source = source.replace(':Mine"', ':Mine", {"default": Talking()}')
    source += "class Talking(cb.Settings):\n    to: cb.Local[str] = 'nobody'\n"
    source += "def say(text):\n    open('said', 'w').write(text)\n"
    install("talker", source)
    run = cb.run("talks", settings={"to": "me"}, workspace=sample)
    Path("planted.py").write_text("open('imported', 'w')")
    fits = [{"description": {"model": "planted:Model"}, "key": "../../x"}]
    settings = run.record.settings | {"to": "them"}
    folder = hand_over(run, local={"to": "them"}, settings=settings, fits=fits)
    for words, told in ([folder], "nobody"), ([folder, "--set", "to=us"], "us"), ([run.id], "me"):
        bench("reproduce", *words, *SAMPLE)
        assert Path("said").read_text() == told
    cases = {
        "isn't installed": {"system": "planted:Model", "package": "planted"},
        "add --train-extra FILE": {"extra": str(SAMPLE_FILES / "train.jsonl")},
        "Unknown benchmark": {"benchmark": "../elsewhere"},
        "Unknown split": {"split": "../dev"},
        "its repeat": {"repeat": -1},
        "no longer takes": {"settings": {"seed": {}}},
        "later version": {"format": 99},
        "not the record of a run": {"fits": 3},
        "predictions.csv can't be read": {"labels": {"clarity": []}},
    }
    for message, changes in cases.items():
        assert message in bench.refusal("reproduce", hand_over(run, **changes))
    for text in ("", "[]", "{}", '{"format": 1, "kind": "run"}', "[" * 100_000):
        Path("run.json").write_text(text)
        assert "not the record of a run" in bench.refusal("reproduce", "run.json")
    assert "There is no file" in bench.refusal("reproduce", "gone.json")
    assert not Path("imported").exists()


def test_extra_rows_come_from_the_store_or_from_the_user(sample):
    Path("more.csv").write_text("question,answer,evasion\nWhy tax?,No idea.,Claims ignorance\n")
    run = cb.run("majority", train_extra="more.csv", workspace=sample)
    assert cb.reproduce(run, workspace=sample).verdict == "identical"
    elsewhere = cb.Workspace("sample", runs_dir="elsewhere")
    report = cb.reproduce(hand_over(run), train_extra="more.csv", workspace=elsewhere)
    assert (report.verdict, report.differences) == ("identical", [])


def test_what_was_never_fitted_is_refused(bench, sample):
    Path("file").write_text("Ambivalent\n" * 30)
    cb.score("file", name="team", workspace=sample)
    member = cb.run("majority", workspace=sample)
    cb.ensemble(member, "team", name="both", workspace=sample)
    assert "nothing to fit" in bench.refusal("reproduce", "team", *SAMPLE)
    assert member.id in bench.refusal("reproduce", "both", *SAMPLE)
    assert "is on dev" in bench.refusal("reproduce", "majority", "--split", "cv", *SAMPLE)


def test_an_interrupted_reproduction_goes_on_or_is_pruned(install, sample):
    stop = "if Path('stop').exists() and self.settings.seed == 2: raise KeyboardInterrupt\n        "
    source = GUESSING.replace("super().fit", stop + "super().fit") + "from pathlib import Path\n"
    install("guesser", source)
    run = cb.run("guess", settings={"seeds": "1,2"}, workspace=sample)
    before = contents()

    def interrupt():
        Path("stop").touch()
        with pytest.raises(KeyboardInterrupt):
            cb.reproduce(run, workspace=sample)
        Path("stop").unlink()

    interrupt()
    assert cb.reproduce(run, workspace=sample).verdict == "identical"
    assert fitted_seeds() == ["1", "2", "1", "2"]
    interrupt()
    assert cb.prune(unfinished=True, workspace=sample) > 0
    assert contents() == before


def test_a_neural_run_whose_encoder_was_a_folder_on_another_machine(tiny, sample):
    folder = hand_over(chunked(tiny))
    with pytest.raises(cb.BenchError, match="--set encoder=PATH"):
        cb.reproduce(folder, device="cpu")
    report = cb.reproduce(folder, settings={"encoder": tiny["encoder"]}, device="cpu")
    assert (report.verdict, report.same_weights) == ("identical", True)
