from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

import clarity_bench as cb
from clarity_bench.base.hardware import Device
from clarity_bench.plugin.registry import find_system
from clarity_taxonomy import experts, lexicon
from clarity_taxonomy.text import spoken
from helpers import new_model, probabilities

TREE = experts.Tree.of(list(cb.Workspace("sample").benchmark.tasks.values()))
PARENTS = np.array([0, 1, 1, 1, 1, 1, 2, 2, 2])


@pytest.fixture
def small(encoders):
    sizes = {"window": 32, "epochs": 1, "seeds": [42]}
    return {"encoder": encoders("deberta-v3"), "learning_rate": 1e-3, **sizes}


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


@pytest.mark.parametrize("profile", ["quick", "gpu"])
def test_every_window_is_a_pair_with_the_question(profile):
    """With the real tokenizers of DeBERTa and RoBERTa, whose separators differ."""
    encoder = {"encoder": "FacebookAI/roberta-base"} if profile == "gpu" else {}
    changes = {"window": 24, "windows": 99, "more_encoders": (), **encoder}
    model = new_model("taxonomy", changes, profile)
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


def test_the_clarity_logits_are_sums_over_the_taxonomy(small, sample):
    model, train = new_model("taxonomy", small), sample.split("train")
    model.fit(train, train.take([]))
    logits = model.network.infer(model._encode_all(train.examples[:5]), id)
    summed = logits["evasion"].softmax(1) @ torch.eye(3)[PARENTS]
    torch.testing.assert_close(logits["clarity"].softmax(1), summed)


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_the_two_labels_never_contradict(seed, correction):
    rng = np.random.default_rng(seed)
    chances, prior = rng.dirichlet(np.ones(9) / 2, (2, 20))
    found = experts.decide(TREE, chances, prior, correction, consistent=True)
    assert (PARENTS[found["evasion"].labels] == found["clarity"].labels).all()


def test_a_correction_lifts_a_rare_label():
    prior = np.array([[0.5, *[0.09] * 5, 0.02, 0.02, 0.01]])
    chances = np.array([[0.45, *[0.02] * 5, 0.35, 0.05, 0.05]])
    labels = [experts.decide(TREE, chances, prior, c, False)["evasion"].labels for c in (0, 0.5)]
    assert np.concatenate(labels).tolist() == [0, 6]


def test_the_weights_that_made_the_labels_are_recovered():
    rng = np.random.default_rng(0)
    encoder, words = log_softmax(rng.normal(0, 2, (2, 5000, 9)), axis=2)
    outputs = {"encoder": encoder, "lexicon": words, "prior": np.full((5000, 9), -np.log(9))}
    labels = rng.multinomial(1, softmax(1.2 * encoder + 0.2 * words, axis=1)).argmax(1)
    assert experts.fit_weights(outputs, labels, [None] * 2) == pytest.approx([1.2, 0.2], abs=0.05)
    assert experts.fit_weights(outputs, labels, [None, 0])[1] == 0
    assert experts.fit_weights(outputs, labels, [2, 0]) == [2, 0]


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
    anywhere = lexicon.cues(lexicon.words(answer))[3::4]
    assert [kind for kind, found in zip(lexicon.CUES, anywhere, strict=True) if found] == kinds


@pytest.mark.parametrize("classes", [2, 9])
def test_the_lexicon_learns_a_cue_in_words_that_it_never_saw(classes):
    answers = ["I don't know that.", "The budget grows each year."] * 20
    examples = [cb.Example("Why?", answer, "Why?") for answer in answers]
    learned = lexicon.fit(tuple(examples), (1, 0) * 20, classes)
    new = [cb.Example("Why?", text, "Why?") for text in ("We have no idea.", "Taxes fall soon.")]
    ignorant, other = softmax(lexicon.logits(new, learned), axis=1)[:, 1]
    assert ignorant > other + 0.02


def test_decoding_refits_nothing_and_it_beats_the_majority(small, sample):
    runs = [
        cb.run("taxonomy", settings=small | changes, workspace=sample)
        for changes in ({}, {"encoder_weight": 0}, {"lexicon_weight": 0})
    ]
    assert len(sample.store.fits.stored()) == 1
    assert [run.record.calibration[0]["lexicon_weight"] > 0 for run in runs] == [True, True, False]
    assert np.abs(probabilities(runs[1]) - probabilities(runs[2])).max() > 0.1
    majority = cb.run("majority", workspace=sample)
    assert all(runs[0].scores[t].macro_f1 > s.macro_f1 for t, s in majority.scores.items())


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


def test_a_gpu_gets_the_gpu_profile_which_runs_here_with_small_encoders(encoders, small, sample):
    assert find_system("taxonomy").choose_profile(None, Device("cuda:0", "a GPU")) == "gpu"
    changes = small | {"more_encoders": encoders("roberta")}
    run = cb.run("taxonomy", profile="gpu", settings=changes, workspace=sample)
    assert len(run.record.fits) == 2
