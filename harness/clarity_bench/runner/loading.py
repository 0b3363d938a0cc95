"""Load Hugging Face models quietly, and say plainly when one can't be had."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoConfig, AutoModel
from transformers.utils import logging

from clarity_bench.base.errors import BenchError
from clarity_bench.base.pretrained import locate, unavailable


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
    except TypeError:
        raise  # a wrong option, whose author wants the traceback
    except Exception as error:
        raise unavailable(reference, error) from error


def load_model(kind: Any, reference: str, **options: Any) -> Any:
    """With float32 weights whatever its checkpoint holds, and never with kernels from the hub."""
    model = load(kind, reference, **{"dtype": torch.float32, "use_kernels": False} | options)
    return model.eval()


def load_config(reference: str, layers: int | None = None) -> Any:
    """The configuration of the model, or of its lowest layers."""
    config = load(AutoConfig, reference)
    if layers is not None:
        if layers > config.num_hidden_layers:
            raise BenchError(
                f"{reference} has {config.num_hidden_layers} layers, so no layer {layers}. "
                "Name a lower one."
            )
        config.num_hidden_layers = layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
    return config


def load_encoder(
    reference: str, dropout: float | None = None, layers: int | None = None, **options: Any
) -> Any:
    """The model without any head."""
    config = load_config(reference, layers)
    if dropout is not None:
        for name, value in config.to_dict().items():
            if "dropout" in name and isinstance(value, float):
                setattr(config, name, dropout)
    if getattr(config, "use_cache", False):
        config.use_cache = False  # a decoder would keep its keys and values, to generate from
    model = load_model(AutoModel, reference, config=config, **options)
    if hasattr(model, "pooler"):
        model.pooler = None
    return model
