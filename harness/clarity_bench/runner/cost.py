"""The time and disk that a fit will take, from operation counts. No weights are downloaded."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from transformers import AutoConfig

from clarity_bench.data.split import Example
from clarity_bench.model import Cost
from clarity_bench.runner.device import matmul_rate
from clarity_bench.runner.loading import load

if TYPE_CHECKING:
    from clarity_bench.runner.model import NeuralModel

SAMPLE = 100
EFFICIENCY = {"cpu": 0.7, "cuda": 0.25, "mps": 0.5}
"""The share of the matrix-product rate that training reaches: measured on a CPU, else a guess."""


def estimate(model: "NeuralModel[Any]", examples: Sequence[Example]) -> Cost:
    settings, device = model.settings, model.context.device
    config = load(AutoConfig, settings.encoder)
    width, layers = config.hidden_size, config.num_hidden_layers
    weights = 12 * width**2 * layers
    sample = examples[:: max(1, len(examples) // SAMPLE)]
    lengths = np.array(
        [len(w) for each in sample for w in model.training_windows(model.encode(each))]
    )
    forward = (lengths * (2 * weights + 4 * lengths * width * layers)).sum() / len(sample)
    operations = 3 * forward * len(examples) * settings.epochs
    rate = EFFICIENCY[device.kind] * matmul_rate(device, settings.precision)
    embeddings = config.vocab_size * width
    trained = weights + embeddings * (not settings.freeze_embeddings)
    # A checkpoint holds the weights, the best ones and two moments, twice while it is replaced.
    return Cost(float(operations / rate), 4 * (weights + embeddings), 4 * trained * 4 * 2)
