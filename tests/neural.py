"""What the tests of the runner share."""

import pytest
import torch

from clarity_bench.runner.selection import choose_device
from helpers import new_model

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")),
]
EXACT = {"window": 24, "stride": 12, "dropout": 0, "freeze_embeddings": False, "precision": "fp32"}


def prepared(encoder, sample, device="cpu", system="chunk-maxpool", **changes):
    model = new_model(
        system, {"encoder": encoder, **EXACT, **changes}, device=choose_device(device)
    )
    batch = sample.split("train").take(range(6))
    model.stats = model.statistics(sample.split("train"))
    model._build(encoder, model.settings.precision)
    targets = {task: torch.tensor(batch.labels(task), device=device) for task in model.tasks}
    return model, model._encode_all(batch.examples), targets


def gradients(module):
    return {name: p.grad.clone() for name, p in module.named_parameters() if p.grad is not None}


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def stock_states(stock, windows):
    """Every window padded to one length, through the model as transformers ships it."""
    ids, segments, mask = torch.zeros(3, len(windows), 24, dtype=torch.long)
    ids += stock.config.pad_token_id
    for row, window in enumerate(windows):
        ids[row, : len(window)] = torch.tensor(window.ids)
        segments[row, : len(window)] = torch.tensor(window.segments)
        mask[row, : len(window)] = 1
    inputs = {"input_ids": ids, "attention_mask": mask}
    if stock.config.model_type == "bert":
        inputs["token_type_ids"] = segments
    return stock(**{name: each.to(stock.device) for name, each in inputs.items()})[0]
