import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

import clarity_bench as cb
from clarity_bench.base.hardware import Device
from clarity_bench.plugin.registry import find_system
from clarity_taxonomy import decision, lexicon
from clarity_taxonomy.encoder import FineTuned
from clarity_taxonomy.product import fit_exponents
from clarity_taxonomy.text import excerpt, spoken, words
from helpers import new_model, probabilities

PARENTS = np.array([0, 1, 1, 1, 1, 1, 2, 2, 2])


@pytest.fixture
def small(encoders):
    return {"encoder": encoders("deberta-v3"), "window": 32, "precision": "fp32"}


@pytest.fixture
def small_full(small, encoders):
    layers = {"encoder_layers": None, "frozen_layers": 1, "second_encoder": encoders("roberta")}
    return small | layers | {"epochs": 1, "learning_rate": 1e-3}


def fine_tuned(changes):
    whole = new_model("taxonomy", {"second_encoder": None, **changes}, "full")
    return FineTuned(whole.settings, list(whole.tasks.values()), whole.context)


@pytest.mark.parametrize(
    "typed",
    [
        "\nTHE PRESIDENT. No. We met today.",
        "The President. No.\nThe President. We met today.",
        "PRESIDENT: No. We met today.",
        "President Bush. No.Prime Minister Blair. We met today.",
        "President Peña Nieto. No.  We met today. ",
        "Chancellor Merkel. No. We met today.",
    ],
)
def test_speaker_tags_are_not_read(typed):
    assert spoken(typed) == "No. We met today."


@pytest.mark.parametrize(
    "said",
    [
        "I asked President Bush. He agreed.",
        "The President decides. I don't.",
        "Thank you, Mr. President. We agree.",
        "The President.",
        "President George W. Bush said that.",
    ],
)
def test_speech_about_a_president_is_kept(said):
    assert spoken(said) == said


def test_a_tag_changes_no_prediction(small, sample):
    fitted = cb.load(cb.run("taxonomy", settings=small, workspace=sample))
    plain = sample.split("dev").examples
    tagged = [each._replace(answer=f"\nTHE PRESIDENT. {each.answer}") for each in plain]
    first, second = (fitted.predict(each)["evasion"].probabilities for each in (plain, tagged))
    assert (first == second).all()


def test_an_excerpt_keeps_the_opening_and_what_is_about_the_question():
    opening, filler = "Mr. Lee " + "talks " * 50 + "on.", "We had some fine weather on that day."
    relevant = "The U.S. tariffs will stay as they are."
    answer = " ".join([opening, *[filler] * 30, relevant, filler])
    example = cb.Example("Will the tariffs stay?", answer, "")
    assert excerpt(example, 70) == f"{opening} {filler} {relevant}"
    assert excerpt(example, None) == excerpt(example, 1000) == answer


@pytest.mark.parametrize(
    "encoder", ["cross-encoder/nli-deberta-v3-xsmall", "FacebookAI/roberta-base"]
)
def test_every_window_is_a_pair_with_the_question(encoder):
    """With the real tokenizers of DeBERTa and RoBERTa, whose separators differ."""
    model = fine_tuned({"window": 24, "windows": 99, "encoder": encoder})
    question, answer = "Will you resign?", "We shall see what happens in the spring. " * 9
    first, *rest = model.encode(cb.Example(question, answer, ""))
    assert first.ids.tolist() == model.tokenize(question, answer, 24).ids.tolist()
    *opening, closing = model.tokenize(question, "").ids.tolist()
    assert all(w.ids[: len(opening)].tolist() == opening and w.ids[-1] == closing for w in rest)
    read = np.concatenate([each.ids[len(opening) : -1] for each in (first, *rest)])
    assert model.tokenize.backend.decode(read) == answer.strip()
    windows = model.encode(cb.Example(answer, question, ""))
    assert [len(each) <= 24 for each in windows] == [True]
    assert question in model.tokenize.backend.decode(windows[0].ids)


def test_the_clarity_logits_are_sums_over_the_taxonomy(small_full, sample):
    model, train = fine_tuned(small_full), sample.split("train")
    model.fit(train, train.take([]))
    logits = model.network.infer(model._encode_all(train.examples[:5]), id)
    summed = logits["evasion"].softmax(1) @ torch.eye(3)[PARENTS]
    torch.testing.assert_close(logits["clarity"].softmax(1), summed)


def random_outputs(rng, rows):
    words, prior = np.log(rng.dirichlet(np.ones(9) / 2, (2, rows)))
    prices = {
        f"{task} prices": rng.random((rows, 2, classes)) * [[1], [-1]]
        for task, classes in (("clarity", 3), ("evasion", 9))
    }
    return {"lexicon": words, "prior": prior, **prices}


@pytest.mark.parametrize("rule", ["likeliest", "expected_f1"])
def test_the_two_labels_never_contradict(small, rule):
    model = new_model("taxonomy", small | {"decision": rule, "prior_correction": 0.3})
    found = model.decode(random_outputs(np.random.default_rng(0), 500))
    assert (PARENTS[found["evasion"].labels] == found["clarity"].labels).all()


def test_a_correction_lifts_a_rare_label(small):
    prior = np.log([[0.5, *[0.09] * 5, 0.02, 0.02, 0.01]])
    chances = np.log([[0.45, *[0.02] * 5, 0.35, 0.05, 0.05]])
    for correction, label in ((0, 0), (0.5, 6)):
        changes = {"decision": "likeliest", "prior_correction": correction, "lexicon_weight": 1}
        found = new_model("taxonomy", small | changes).decode({"lexicon": chances, "prior": prior})
        assert found["evasion"].labels.tolist() == [label]


def draw_panels(rng, chances, annotators):
    """[items, annotators] labels of people who share a view of each item."""
    views = np.array([rng.dirichlet(decision.CONCENTRATION * each) for each in chances])
    return (rng.random((len(views), annotators, 1)) > views.cumsum(axis=1)[:, None, :-1]).sum(2)


@given(st.integers(0, 10**6), st.integers(1, 4))
@settings(max_examples=8)
def test_the_expected_hits_and_errors_are_those_of_the_official_rule(seed, annotators):
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.ones(4) * 2, 1)
    gold = np.eye(4, dtype=bool)[draw_panels(rng, chances.repeat(4000, 0), annotators)].any(axis=1)
    for chosen, (hits, errors) in enumerate(decision.expected_counts(chances, annotators)[0]):
        is_chosen, is_wrong = np.arange(4) == chosen, ~gold[:, [chosen]]
        assert hits == pytest.approx((is_chosen & gold).mean(axis=0), abs=0.03)
        assert errors == pytest.approx((is_wrong & (is_chosen | gold)).mean(axis=0), abs=0.03)


@pytest.mark.parametrize("annotators", [1, 3])
def test_the_decision_rule_beats_the_likeliest_label(annotators):
    rng = np.random.default_rng(0)
    chances = softmax(np.log([30, 14, 20, 11, 11, 2, 4, 3, 3]) + rng.normal(0, 1, (6000, 9)), 1)
    gold = draw_panels(rng, chances, annotators)
    counts = decision.expected_counts(chances, annotators)
    chosen = decision.earnings(counts, decision.fit_prices(chances, annotators)).argmax(axis=1)
    assert cb.macro_f1(chosen, gold) > cb.macro_f1(chances.argmax(axis=1), gold) + 0.02


def test_the_weights_that_made_the_labels_are_recovered():
    rng = np.random.default_rng(0)
    encoder, words = log_softmax(rng.normal(0, 2, (2, 5000, 9)), axis=2)
    outputs = {"encoder": encoder, "lexicon": words, "prior": np.full((5000, 9), -np.log(9))}
    labels = rng.multinomial(1, softmax(1.2 * encoder + 0.2 * words, axis=1)).argmax(1)
    expected = {"encoder": 1.2, "lexicon": 0.2}
    assert fit_exponents(outputs, labels, {}) == pytest.approx(expected, abs=0.05)
    assert fit_exponents(outputs, labels, {"lexicon": 0})["lexicon"] == 0
    given = {"encoder": 2, "lexicon": 0}
    assert fit_exponents(outputs, labels, given) == given


@pytest.mark.parametrize(
    ("answer", "kinds"),
    [
        ("I did not know that.", ["ignorance"]),
        ("I will not comment on that.", ["refusal"]),
        ("Absolutely not.", ["denial"]),
        ("Yes, I do.", ["assent"]),
        ("What are you talking about?", ["query"]),
        ("We have repeatedly tried to make sure.", []),
    ],
)
def test_cue_phrases(answer, kinds):
    anywhere = lexicon.cues(words(answer))[3::4]
    assert [kind for kind, found in zip(lexicon.CUES, anywhere, strict=True) if found] == kinds


@pytest.mark.parametrize("classes", [2, 9])
def test_the_lexicon_learns_a_cue_in_words_that_it_never_saw(classes):
    answers = ["I don't know that.", "The budget grows each year."] * 20
    examples = [cb.Example("Why?", answer, "Why?") for answer in answers]
    expert = lexicon.Lexicon()
    learned = expert.fit(expert.describe(examples), np.array([1, 0] * 20), classes)
    new = [cb.Example("Why?", text, "Why?") for text in ("We have no idea.", "Taxes fall soon.")]
    ignorant, other = softmax(expert.logits(expert.describe(new), learned), axis=1)[:, 1]
    assert ignorant > other + 0.02


def test_decoding_refits_nothing_and_it_beats_the_majority(small, sample):
    runs = [
        cb.run("taxonomy", settings=small | changes, workspace=sample)
        for changes in ({}, {"probe_weight": 0}, {"lexicon_weight": 0})
    ]
    assert len(sample.store.fits.stored()) == 1
    assert np.abs(probabilities(runs[1]) - probabilities(runs[2])).max() > 0.1
    majority = cb.run("majority", workspace=sample)
    assert all(runs[0].scores[t].macro_f1 > s.macro_f1 for t, s in majority.scores.items())


def test_the_exponents_come_from_rows_that_the_experts_never_saw(small_full, sample):
    """With shuffled labels, an expert that was judged on its own training rows would look good."""
    train = sample.split("train")
    order = np.random.default_rng(0).permutation(len(train))
    shuffled = replace(train, gold={task: gold[order] for task, gold in train.gold.items()})
    model = new_model("taxonomy", small_full, "full")
    model.fit(shuffled, train.take([]))
    held_out, rows = model.held_out, np.flatnonzero(cb.grouped_folds(shuffled) < 2)
    assert held_out["labels"].tolist() == shuffled.labels("evasion")[rows].tolist()
    seen = model.predict(shuffled.take(rows).examples)
    own = np.arange(len(rows)), held_out["labels"]
    for name in ("lexicon", "probe", "second_probe", "encoder"):
        assert held_out[name][own].mean() < min(seen[name][own].mean(), -1.9)


def test_an_interrupted_fit_keeps_the_folds_that_it_finished(small_full, sample, monkeypatch):
    sizes, fit = [], FineTuned.fit

    def stop_once(model, train, validation):
        sizes.append(len(train))
        if len(sizes) == 2:
            raise KeyboardInterrupt
        fit(model, train, validation)

    monkeypatch.setattr(FineTuned, "fit", stop_once)
    with pytest.raises(KeyboardInterrupt):
        cb.run("taxonomy", profile="full", settings=small_full, workspace=sample)
    run = cb.run("taxonomy", profile="full", settings=small_full, workspace=sample)
    assert sizes[2:] == [sizes[1], len(sample.split("train"))]
    assert list(run.record.fits[0]["exponents"]) == ["lexicon", "probe", "second_probe", "encoder"]


def test_the_full_profile_keeps_the_contract(small_full):
    assert len(cb.check_system("taxonomy", profile="full", settings=small_full)) == 5


def test_a_second_encoder_in_a_folder_is_keyed_by_its_contents(small, sample, tmp_path):
    folder = shutil.copytree(small["encoder"], tmp_path / "second")
    first = new_model("taxonomy", small | {"second_encoder": str(folder)}).context.scratch
    (folder / "notes.txt").write_text("changed")
    assert new_model("taxonomy", small | {"second_encoder": str(folder)}).context.scratch != first


@pytest.mark.parametrize("task", ["clarity", "evasion"])
def test_one_task_alone(small, sample, task):
    assert list(cb.run("taxonomy", settings=small | {"tasks": task}, workspace=sample).scores) == [
        task
    ]


def test_unrelated_tasks_are_refused(own, small):
    declared = Path("benchmarks.toml").read_text().replace('tasks = "clarity"', "")
    tasks = cb.Workspace("sample").benchmark.tasks.items()
    tables = "".join(f"\n[benchmarks.own.tasks.{n}]\nlabels = {list(t.labels)}" for n, t in tasks)
    Path("benchmarks.toml").write_text(declared + tables)
    with pytest.raises(cb.BenchError, match="--set tasks="):
        cb.run("taxonomy", settings=small, workspace=cb.Workspace("own"))


def test_a_gpu_gets_the_gpu_profile_which_runs_with_small_encoders(encoders, small_full, sample):
    assert find_system("taxonomy").choose_profile(None, Device("cuda:0", "a GPU")) == "gpu"
    changes = small_full | {"more_encoders": encoders("electra"), "encoder_folds": 1}
    run = cb.run("taxonomy", profile="gpu", settings=changes, workspace=sample)
    assert len(run.record.fits) == 2
    cb.load(run).save("saved")
    for source in (run, "saved"):
        found = cb.load(source).predict(sample.split("dev").examples)["evasion"].probabilities
        assert found == pytest.approx(probabilities(run, "evasion"), abs=1e-4)


def test_extra_rows_that_reword_train_leave_the_exponents_alone(small, sample):
    train = sample.split("train")
    labels = np.array(sample.benchmark.task("evasion").labels)[train.labels("evasion")]
    rows = [
        {"question": each.question, "answer": f"Well, {each.answer}", "evasion": label}
        for each, label in zip(train.examples, labels, strict=True)
    ]
    Path("more.jsonl").write_text("\n".join(map(json.dumps, rows)))
    plain, more = (
        cb.run("taxonomy", settings=small, train_extra=extra, workspace=sample).record.fits[0]
        for extra in (None, "more.jsonl")
    )
    assert more["train_rows"] == 2 * len(train)
    assert more["exponents"] == pytest.approx(plain["exponents"], abs=0.02)


def test_four_rows_are_enough_and_an_idle_setting_is_named(small, sample, caplog):
    run = cb.run("taxonomy", settings=small | {"epochs": 9}, limit=4, workspace=sample)
    assert len(probabilities(run)) == 4
    assert "Only a fine-tuned encoder reads epochs" in caplog.text
