"""Features from frozen models: pooled states, and a classifier's probabilities. Both are cached."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any, Literal, get_args

import numpy as np
import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForSequenceClassification

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.base.files import digest
from clarity_bench.base.pretrained import identify, pin
from clarity_bench.plugin.model import Context
from clarity_bench.runner import MATHEMATICS
from clarity_bench.runner.backbones import Backbone, wrap
from clarity_bench.runner.backbones.linear import accelerate
from clarity_bench.runner.batching import pass_tokens, spans_within
from clarity_bench.runner.cache import TensorCache, content_key
from clarity_bench.runner.device import DTYPES, attention_kernels, autocast
from clarity_bench.runner.loading import load, load_encoder, load_model
from clarity_bench.runner.tokens import Tokens, shared_tokenizer

FINAL_NORMS = "final_norm", "norm", "ln_f", "final_layer_norm"
Pair = tuple[str, str]
Pooling = Literal["first", "last", "mean", "max", "text", "pair"]


def pooled_states(
    context: Context,
    model: str,
    inputs: Sequence[str | Pair],
    *,
    layers: Sequence[int],
    limit: int,
    pooling: Sequence[Pooling] = ("first", "mean"),
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "fp32",
) -> Array:
    """The states of a frozen encoder as a float32 array of [inputs, layers, poolings, width].

    Args:
        context: The calling model's `self.context`.
        model: A Hugging Face name, `name@revision` or folder.
        inputs: Texts, or pairs of texts.
        layers: The layers to read, counted from 1. None above the highest is loaded or computed.
        limit: The most tokens of an input. The longer text of a pair is truncated first.
        pooling: The state of the `first` or `last` token; the `mean` or `max` of all tokens; or
            the mean of the tokens of the first `text` or of its `pair`, which is 0 without any.
        precision: That of the arithmetic. `auto` is the quickest that the device has, so
            its states differ a little from one device to the next.
    """
    if not layers or min(layers) < 1 or not pooling:
        raise BenchError("Name at least one pooling and one layer. Layers count from 1.")
    for name in pooling:
        if name not in get_args(Pooling):
            raise unknown("pooling", name, get_args(Pooling))
    model, device = pin(model), context.device
    chosen = device.precision if precision == "auto" else precision

    @cache
    def backbone() -> Backbone:
        loaded = wrap(_lowest_layers(model, max(layers))).to(device.id).eval()
        accelerate(loaded, device, DTYPES[chosen])
        return loaded

    def compute(windows: Sequence[Tokens]) -> Iterator[Tensor]:
        backbone().check_length(max(map(len, windows)))
        with autocast(device, chosen):
            states = backbone().layer_states(windows, layers).float()
        for window, own in zip(windows, states.split(list(map(len, windows))), strict=True):
            texts = [own.index_select(0, backbone().send(window.positions(n))) for n in (0, 1)]
            yield torch.stack([_pool(own, texts, how) for how in pooling], dim=1)

    what = "states", list(layers), list(pooling), chosen
    shape = len(layers), len(pooling), load(AutoConfig, model).hidden_size
    return _cached(context, model, what, inputs, limit, compute).reshape(-1, *shape)


def _lowest_layers(model: str, count: int) -> Any:
    """Without the normalisation that belongs after the model's real last layer."""
    loaded = load_encoder(model, layers=count)
    if count < load(AutoConfig, model).num_hidden_layers:
        stacks = [loaded, getattr(loaded, "encoder", None), getattr(loaded, "decoder", None)]
        for stack, name in product(stacks, FINAL_NORMS):
            if hasattr(stack, name):
                setattr(stack, name, torch.nn.Identity())
    return loaded


def _pool(states: Tensor, texts: Sequence[Tensor], how: Pooling) -> Tensor:
    if how == "max":
        return states.amax(0)
    if how in ("first", "last"):
        return states.select(0, 0 if how == "first" else -1)
    chosen = {"mean": states, "text": texts[0], "pair": texts[1]}[how]
    return chosen.sum(0) / max(len(chosen), 1)


def classify_pairs(
    context: Context, model: str, pairs: Sequence[Pair], limit: int
) -> dict[str, Array]:
    """Each pair's probability for each label, under the names in the model's own configuration.

    It is always computed in fp32, so that all fits and devices can share it.

    Args:
        context: The calling model's `self.context`.
        model: A Hugging Face name, `name@revision` or folder.
        pairs: Such as a premise and a hypothesis.
        limit: The most tokens of a pair. The longer text is truncated first.
    """
    model = pin(model)

    @cache
    def classifier() -> Backbone:
        loaded = Backbone(load_model(AutoModelForSequenceClassification, model))
        accelerate(loaded.to(context.device.id), context.device, torch.float32)
        return loaded

    def compute(windows: Sequence[Tokens]) -> Iterator[Tensor]:
        classifier().check_length(max(map(len, windows)))
        found: dict[int, Tensor] = {}
        for rows, output in classifier().run_padded(windows):
            found |= zip(rows, output.logits.softmax(-1), strict=True)
        return (found[row] for row in range(len(windows)))

    labels = load(AutoConfig, model).id2label
    chances = _cached(context, model, "labels", pairs, limit, compute).reshape(-1, len(labels))
    return {name.lower(): chances[:, index] for index, name in labels.items()}


def _cached(
    context: Context,
    model: str,
    what: object,
    inputs: Sequence[str | Pair],
    limit: int,
    compute: Callable[[Sequence[Tokens]], Iterator[Tensor]],
) -> Array:
    """A row for each input. `what` tells this model's kinds of features apart."""

    def in_passes(windows: Sequence[Tokens]) -> list[Tensor]:
        spans = spans_within(windows, pass_tokens(context.device))
        return [tensor for span in spans for tensor in compute(windows[span])]

    with context.untimed(), attention_kernels():
        tokenize = shared_tokenizer(model)
        pairs = [(each, None) if isinstance(each, str) else each for each in inputs]
        windows = [tokenize(text, pair, limit) for text, pair in pairs]
        keys = list(map(content_key, windows))
        kept = TensorCache(context.cache / "features" / digest(identify(model), what, MATHEMATICS))
        kept.fill("Computing features", dict(zip(keys, windows, strict=True)), in_passes)
        return np.array([kept[key].numpy() for key in keys], dtype=np.float32)
