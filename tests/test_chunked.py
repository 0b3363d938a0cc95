import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import clarity_bench as cb
from clarity_bench.plugin.registry import find_system
from clarity_chunked.model import class_weights, windows
from helpers import new_model, probabilities


def algorithm_1(length, size, stride):
    chunks, start = [], 0
    while start < length:
        end = min(start + size, length)
        chunks.append(slice(start, end))
        if end >= length:
            break
        start += stride
    return chunks


def test_the_papers_windows_at_every_length():
    for length in range(1, 5000):
        assert windows(length, 512, 256) == algorithm_1(length, 512, 256)


@given(st.integers(1, 300), st.integers(1, 40), st.integers(0, 40))
def test_any_windows_follow_algorithm_1_and_cover_the_text(length, stride, overlap):
    spans = windows(length, stride + overlap, stride)
    assert spans == algorithm_1(length, stride + overlap, stride)
    assert {token for span in spans for token in range(length)[span]} == set(range(length))


def test_window_8_and_step_2_over_20_tokens():
    assert [span.start for span in windows(20, 8, 2)] == [0, 2, 4, 6, 8, 10, 12]


def test_a_long_answer_is_sliced_raw_with_the_real_tokenizer():
    example = cb.Example("Why?", " ".join(["word"] * 2000), "Well. Why?")
    model = new_model("chunk-maxpool", {}, "paper")
    text = f"Question: Why?\nAnswer: {example.answer}"
    ids = model.tokenize.backend(text, verbose=False).input_ids
    assert (ids[0], ids[-1]) == (0, 2)
    assert [w.ids.tolist() for w in model.encode(example)] == [
        ids[start : start + 512] for start in range(0, 1537, 256)
    ]
    (first,) = new_model("first-chunk", {}, "paper").encode(example)
    assert first.ids.tolist() == [*ids[:511], 2]


def test_quick_trains_on_two_windows_and_predicts_from_all(tiny, sample):
    model = new_model("chunk-meanpool", tiny)
    long = cb.Example("Why?", "the " * 500, "Why?")
    encoded = model.encode(long)
    trained = model.training_windows(encoded)
    assert len(trained) == 2 < len(encoded)
    assert trained[0] is encoded[0]
    model.fit(sample.split("train").take(range(8)), sample.split("train").take([]))
    same, changed = model.predict([long, long._replace(answer=long.answer + "No")])["clarity"]
    assert np.abs(same - changed).max() > 1e-6


def test_the_paper_profile_is_the_published_recipe(tiny):
    paper = find_system("chunk-maxpool").profiles["paper"]
    assert paper.model_dump(exclude={"tasks", "seeds", "validation", "gamma"}) == {
        "encoder": "FacebookAI/roberta-large",
        "more_encoders": (),
        "encoder_dropout": None,
        "freeze_embeddings": False,
        "encoder_layers": None,
        "frozen_layers": 0,
        "int8": False,
        "window": 512,
        "stride": 256,
        "train_windows": None,
        "pooling": "max",
        "dropout": 0.1,
        "loss": "plain",
        "prior_correction": 0,
        "folds": 7,
        "grouped": False,
        "seed": 42,
        "split_seed": 42,
        "epochs": 15,
        "patience": 3,
        "batch_size": 8,
        "learning_rate": 1e-5,
        "head_rate": 1,
        "warmup": 0.1,
        "schedule": "linear",
        "weight_decay": 0.01,
        "clip": 1,
        "precision": "auto",
        "compile": False,
    }


@pytest.mark.parametrize("system", ["chunk-maxpool", "chunk-meanpool", "first-chunk"])
def test_the_base_profile_is_the_paper_at_a_smaller_size(system):
    profiles = find_system(system).profiles
    assert profiles["base"].differences(profiles["paper"]) == {
        "encoder": "FacebookAI/roberta-base",
        "epochs": 4,
        "folds": 1,
        "grouped": True,
    }


def test_quick_trains_longer_on_few_rows():
    quick = find_system("chunk-maxpool").profiles["quick"]
    assert [quick.planned_epochs(rows) for rows in (3117, 500, 97, 5)] == [3, 5, 20, 20]
    assert quick.override({"epochs": "2"}).planned_epochs(5) == 2


def test_the_paper_profile_averages_seven_folds(tiny, sample):
    options = {"profile": "paper", "settings": tiny | {"epochs": 1}, "limit": 28}
    run = cb.run("chunk-maxpool", workspace=sample, **options)
    assert [fit["seed"] for fit in run.record.fits] == list(range(43, 50))
    members = []
    for fit in run.record.fits:
        model = new_model("chunk-maxpool", tiny, "paper")
        model.load(sample.store.fits.path(fit["key"]))
        members.append(model.predict(sample.split("dev").examples[:28])["evasion"])
    assert probabilities(run, "evasion") == pytest.approx(np.mean(members, axis=0), abs=1e-6)


def test_class_weights_are_inverse_counts_with_a_mean_of_one():
    assert class_weights(np.array([10, 20, 40])) == pytest.approx([12 / 7, 6 / 7, 3 / 7])


def test_class_weights_do_not_move_with_the_held_out_labels(tiny, sample):
    train, held = (sample.split("train").take(rows) for rows in (range(30), range(30, 60)))
    relabelled = cb.Split(held.ids, held.examples, {t: 0 * g for t, g in held.gold.items()})
    models = [new_model("chunk-maxpool", tiny | {"loss": "weighted", "epochs": 1}) for _ in "ab"]
    for model, validation in zip(models, (held, relabelled), strict=True):
        model.fit(train, validation)
        assert model.stats["clarity"].tolist() == np.bincount(train.labels("clarity")).tolist()
    torch.testing.assert_close(*(model.network.state_dict() for model in models), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("plain", (np.log(2) + np.log(4)) / 2),
        ("focal", (0.5**2 * np.log(2) + 0.75**2 * np.log(4)) / 2),
        ("weighted", (4 * np.log(2) + 1 * np.log(4)) / 5),
    ],
)
def test_the_losses_of_table_4(tiny, loss, expected):
    model = new_model("chunk-maxpool", tiny | {"loss": loss, "tasks": "clarity"})
    model.stats = {"clarity": np.array([10, 20, 40])}
    logits = torch.tensor([[0.5, 0.25, 0.25]] * 2).log()
    (term,) = model.loss({"clarity": logits}, {"clarity": torch.tensor([0, 2])})
    assert (term.total / term.normaliser).item() == pytest.approx(expected)


def test_the_prior_correction_divides_by_a_power_of_the_counts(tiny):
    model = new_model("chunk-maxpool", tiny | {"prior_correction": 0.5})
    model.stats = {"clarity": np.array([1, 4, 16])}
    corrected = model.outputs({"clarity": torch.zeros(1, 3)})["clarity"]
    assert corrected[0].tolist() == pytest.approx([4 / 7, 2 / 7, 1 / 7])
