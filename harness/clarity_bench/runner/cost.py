"""The time and disk that a fit will take, from operation counts. No weights are downloaded."""

import time
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch

from clarity_bench.base.hardware import Device
from clarity_bench.plugin.model import Cost
from clarity_bench.runner.backbones.linear import accelerate
from clarity_bench.runner.backbones.padded import check_length
from clarity_bench.runner.device import DTYPES, autocast
from clarity_bench.runner.loading import load_config
from clarity_bench.runner.settings import NeuralSettings

EFFICIENCY = {"cpu": 0.6, "cuda": 0.25, "mps": 0.5}
"""The share of the matrix-product rate that training reaches: measured on a CPU, else a guess."""


def estimate(
    settings: NeuralSettings, device: Device, sample: Sequence[Sequence[int]], rows: int
) -> Cost:
    """For a fit on `rows` examples. `sample` holds the window lengths of some of them."""
    config = load_config(settings.encoder, settings.encoder_layers)
    width, layers = config.hidden_size, config.num_hidden_layers
    trained_layers = max(0, layers - settings.frozen_layers)
    layer_weights, embeddings = 12 * width**2, config.vocab_size * width
    lengths = np.concatenate(sample)
    skipped_positions = 2 if "roberta" in config.model_type else 0
    check_length(config, lengths.max(), skipped_positions)  # before any other fit takes hours
    per_layer = (lengths * (2 * layer_weights + 4 * lengths * width)).sum() / len(sample) * rows
    operations = 3 * per_layer * trained_layers * settings.planned_epochs(rows)
    rate = EFFICIENCY[device.kind] * matmul_rate(device, settings.precision)
    trained = layer_weights * trained_layers
    if not (settings.freeze_embeddings or settings.frozen_layers):
        trained += embeddings
    saved = trained if settings.frozen_layers else layer_weights * layers + embeddings
    # Each of the two checkpoints holds the weights, the best ones and two moments.
    return Cost(float(operations / rate), 4 * saved, 4 * trained * 4 * 2)


@cache
@torch.no_grad()
def matmul_rate(device: Device, precision: str) -> float:
    """Operations a second in a large matrix product with the runner's kernels, at best."""
    size = 768 if device.kind == "cpu" else 4096
    dtype = DTYPES[precision]
    layer = torch.nn.Sequential(torch.nn.Linear(size, size, bias=False, device=device.id))
    accelerate(layer, device, dtype)
    matrix = torch.ones(size, size, device=device.id, dtype=dtype)
    times: list[float] = []
    with autocast(device, precision):
        while len(times) < 2 or sum(times) < 0.2:
            started = time.perf_counter()
            layer(matrix)[0, 0].item()
            times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)
