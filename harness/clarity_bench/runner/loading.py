"""Load Hugging Face models quietly, and say plainly when one can't be had."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoConfig, AutoModel
from transformers.utils import logging

from clarity_bench.pretrained import locate, unavailable


@contextmanager
def quiet() -> Iterator[None]:
    """Without bars, and without the report on the pretraining head that an encoder leaves out."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load(kind: Any, reference: str, **options: Any) -> Any:
    name, revision = locate(reference)
    try:
        with quiet():
            return kind.from_pretrained(name, revision=revision, trust_remote_code=False, **options)
    except Exception as error:
        raise unavailable(reference, error) from error


def load_encoder(reference: str, dropout: float | None = None) -> Any:
    """The bare encoder, with float32 weights whatever its checkpoint holds."""
    config = load(AutoConfig, reference)
    if dropout is not None:
        for name, value in config.to_dict().items():
            if "dropout" in name and isinstance(value, float):
                setattr(config, name, dropout)
    model = load(AutoModel, reference, config=config, dtype=torch.float32)
    if hasattr(model, "pooler"):
        model.pooler = None
    return model
