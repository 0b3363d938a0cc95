"""Frozen layers and frozen encoders: the same numbers, computed once."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

import clarity_bench as cb
from clarity_bench.base.hardware import cpu
from clarity_bench.runner import cache, frozen
from clarity_bench.runner.backbones.packed import Packed
from helpers import ENCODERS, chunked, probabilities
from neural import DEVICES, assert_close, gradients, prepared


@pytest.fixture
def computed(monkeypatch):
    """The windows that went through the lowest layers."""
    windows, embed = [], Packed.embed

    def noting(self, given):
        windows.extend(window.ids.tobytes() for window in given)
        return embed(self, given)

    monkeypatch.setattr(Packed, "embed", noting)
    return windows


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ENCODERS)
def test_the_upper_layers_get_the_gradient_of_the_whole_model(
    encoders, sample, architecture, device
):
    found = []
    for count in (0, 1):
        model, items, targets = prepared(
            encoders(architecture), sample, device, frozen_layers=count
        )
        model.network.backpropagate(items, targets, model.loss)
        found.append(gradients(model.network))
    upper = model.network.encoder.layers[1:]
    assert len(found[1]) == len([*upper.parameters(), *model.network.head.parameters()])
    assert_close(found[1], {name: found[0][name] for name in found[1]})


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("architecture", ["roberta", "bert", "modernbert", "deberta-v3"])
def test_the_gradient_is_the_same_with_and_without_the_cache(
    encoders, sample, architecture, precision
):
    changes = {"frozen_layers": 1, "encoder_dropout": 0.1, "precision": precision}
    model, items, targets = prepared(encoders(architecture), sample, **changes)
    network, found = model.network, []
    for kept in ([], items[::2], items):
        network.frozen.keep(window for item in kept for window in item.windows)
        torch.manual_seed(0)
        network.backpropagate(items, targets, model.loss)
        found.append(gradients(network))
    tolerance = 1e-5 if precision == "fp32" else 2e-2
    for cached in found[1:]:
        torch.testing.assert_close(cached, found[0], atol=tolerance, rtol=tolerance)


def test_folds_seeds_and_epochs_share_the_frozen_states(tiny, computed):
    chunked(tiny | {"frozen_layers": 1, "folds": 3, "seeds": "1,2"}, "cv")
    assert len(computed) == len(set(computed)) > 108


def test_only_what_was_trained_is_saved(tiny, sample):
    tiny |= {"encoder": shutil.copytree(tiny["encoder"], "mine"), "frozen_layers": 1}
    run = chunked(tiny)
    folder = sample.store.fits.path(run.record.fits[0]["key"])
    assert not (folder / "encoder").exists()
    names = load_file(folder / "trained.safetensors")
    assert all(name.startswith("head.") or ".layer.1." in name for name in names)
    cb.load(run, workspace=sample).save("saved")
    shutil.rmtree("store/cache")
    found = cb.load("saved").predict(sample.split("dev").examples)["clarity"].probabilities
    assert found == pytest.approx(probabilities(run), abs=1e-5)
    Path("mine/config.json").write_text(Path("mine/config.json").read_text() + " ")
    with pytest.raises(cb.BenchError, match="Put that model back"):
        cb.load("saved").label("Why?", "Because.")


def test_past_its_bound_the_cache_stops_growing(tiny, monkeypatch, caplog):
    tiny |= {"frozen_layers": 1, "epochs": 1}
    monkeypatch.setattr(cache, "SHARD_TOKENS", 500)
    whole = chunked(tiny, runs_dir="elsewhere")
    monkeypatch.setattr(frozen, "MOST_BYTES", 50_000)
    assert probabilities(chunked(tiny)) == pytest.approx(probabilities(whole), abs=1e-5)
    assert len(list(Path("store/cache/states").rglob("shard*"))) == 2
    assert "--prune-cache" in caplog.text


def test_the_cache_is_shown_and_pruned(bench, tiny):
    run = chunked(tiny | {"frozen_layers": 2, "epochs": 1})
    assert "--prune-cache" in bench("runs").stdout
    assert "--prune-cache" not in bench("runs", "--prune-cache").stdout
    assert not list(Path("store/cache").rglob("shard*"))
    assert chunked(tiny | {"frozen_layers": 2, "epochs": 1}, "test").record.fits == run.record.fits


@pytest.mark.parametrize("architecture", ["roberta", "modernbert", "distilbert"])
def test_the_top_layers_can_be_dropped(encoders, tiny, sample, architecture):
    run = chunked(tiny | {"encoder": encoders(architecture), "encoder_layers": 1, "epochs": 1})
    fitted = cb.load(run, workspace=sample)
    assert len(fitted.models[0].network.encoder.layers) == 1


@pytest.mark.parametrize("setting", ["encoder_layers", "frozen_layers"])
def test_more_layers_than_there_are_is_refused(tiny, setting):
    with pytest.raises(cb.BenchError, match="has 2 layers"):
        chunked(tiny | {setting: 3})


@pytest.fixture
def context():
    return cb.Context(cpu(), Path("scratch"), Path("cache"))


@pytest.mark.parametrize("with_top", [True, False])
@pytest.mark.parametrize("architecture", [*ENCODERS, "llama"])
def test_pooled_states_are_those_of_transformers(encoders, sample, context, architecture, with_top):
    folder = encoders(architecture)
    pairs = [example[:2] for example in sample.split("dev").examples[:4]]
    pooling = "first", "last", "mean", "max", "text", "pair"
    stock = transformers.AutoModel.from_pretrained(folder)
    layers = [stock.config.num_hidden_layers, 1] if with_top else [1]
    options = {"layers": layers, "limit": 40, "pooling": pooling, "precision": "fp32"}
    found = cb.pooled_states(context, folder, pairs, **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for pair, ours in zip(pairs, found, strict=True):
        segments = architecture in ("bert", "electra")
        inputs = tokenizer(
            *pair,
            truncation=True,
            max_length=40,
            return_token_type_ids=segments,
            return_tensors="pt",
        )
        states = stock(**inputs, output_hidden_states=True).hidden_states
        texts = np.array(inputs.sequence_ids())
        for layer, pooled in zip(layers, ours, strict=True):
            h = states[layer][0].detach().numpy()
            parts = [h[texts == text].mean(0) for text in (0, 1)]
            expected = np.array([h[0], h[-1], h.mean(0), h.max(0), *parts])
            assert pooled == pytest.approx(expected, abs=1e-4)


def test_pooled_states_compute_no_higher_layer_and_nothing_twice(
    encoders, context, computed, monkeypatch
):
    from clarity_bench.runner.backbones import bert

    layers, apply = set(), bert._layer
    monkeypatch.setattr(
        bert, "_layer", lambda layer, *rest: layers.add(layer) or apply(layer, *rest)
    )

    def states(*texts):
        return cb.pooled_states(context, encoders(), texts, layers=[1], limit=9, pooling=["pair"])

    first = states("the", ("we", "the"), "the")
    assert (first.shape, len(layers), len(computed)) == ((3, 1, 1, 16), 1, 2)
    assert first.any(axis=(1, 2, 3)).tolist() == [False, True, False]
    assert np.array_equal(states("we", ("we", "the"))[1], first[1])
    assert len(computed) == 3
    assert states().shape == (0, 1, 1, 16)


def test_interrupted_or_damaged_features_are_completed(
    encoders, sample, context, computed, monkeypatch
):
    monkeypatch.setattr(cache, "SHARD_TOKENS", 100)
    texts = [example.answer for example in sample.split("dev").examples]

    def states():
        return cb.pooled_states(context, encoders(), texts, layers=[2], limit=20, precision="fp32")

    whole, everything = states(), len(computed)
    lost, flipped, cut_off, *_ = Path("cache").rglob("shard*")
    lost.unlink()
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"\x7f")
    cut_off.write_bytes(cut_off.read_bytes()[:50])
    assert states() == pytest.approx(whole, abs=1e-5)
    assert 3 <= len(computed) - everything < everything


@pytest.mark.parametrize("options", [{"layers": [0]}, {"layers": [3]}, {"pooling": ["avg"]}])
def test_pooled_states_refuse_what_does_not_exist(encoders, context, options):
    with pytest.raises(cb.BenchError):
        cb.pooled_states(context, encoders(), ["we"], **{"layers": [1], "limit": 9} | options)


def test_span_pooling_follows_the_start_logits_of_a_question_answering_model(
    encoders, context, tmp_path
):
    folder = str(shutil.copytree(encoders(), tmp_path / "qa"))
    reader = transformers.AutoModelForQuestionAnswering.from_pretrained(folder).eval()
    reader.save_pretrained(folder)
    pair = "Will you sign it ?", "We will see what the council does ."
    encoded = transformers.AutoTokenizer.from_pretrained(folder)(*pair, return_tensors="pt")
    answer = [n for n, text in enumerate(encoded.sequence_ids()) if text == 1]
    with torch.no_grad():
        output = reader(encoded["input_ids"], output_hidden_states=True)
    states = output.hidden_states[1][0, answer]
    span = (output.start_logits[0, answer] / 2).softmax(0) @ states
    options = {"layers": [0.5], "limit": 30, "pooling": ["span", "pair[:2]", "pair[-3:]", "pair"]}
    found = cb.pooled_states(context, folder, [pair], **options)[0, 0]
    expected = torch.stack([span, states[:2].mean(0), states[-3:].mean(0), states.mean(0)])
    assert found == pytest.approx(expected.numpy(), abs=1e-4)
    without_head = cb.pooled_states(context, encoders(), [pair], **options)[0, 0]
    assert without_head[0] == pytest.approx(without_head[3], abs=1e-5)
