"""A network in a fit's folder: whole, or only what was trained beside the name of the rest."""

import json
from collections.abc import Sequence
from pathlib import Path

import safetensors.torch

from clarity_bench.base.errors import BenchError
from clarity_bench.base.pretrained import identify
from clarity_bench.runner.loading import quiet
from clarity_bench.runner.network import Network, Tensors
from clarity_bench.runner.tokens import Tokenizer

ENCODER, HEAD, TRAINED, BASE = "encoder", "head.safetensors", "trained.safetensors", "base.json"


def save_whole(network: Network, tokenizer: Tokenizer, folder: Path) -> None:
    with quiet():
        network.encoder.model.save_pretrained(folder / ENCODER)
        tokenizer.backend.save_pretrained(folder / ENCODER)
    weights = network.trained_weights().items()
    head = {name.removeprefix("head."): each for name, each in weights if name.startswith("head.")}
    _save_tensors(head, folder / HEAD)


def save_trained(network: Network, encoder: str, folder: Path) -> None:
    _save_tensors(network.trained_weights(), folder / TRAINED)
    (folder / BASE).write_text(json.dumps(identify(encoder)))


def _save_tensors(tensors: Tensors, path: Path) -> None:
    """As copies, since on a GPU the weights of a recurrent layer are views of one buffer."""
    safetensors.torch.save_file({k: each.to("cpu", copy=True) for k, each in tensors.items()}, path)


def find_encoder(folder: Path, pretrained: Sequence[str]) -> str:
    """The encoder in the folder, or else the pretrained one that its weights were trained on."""
    if (folder / ENCODER).is_dir():
        return str(folder / ENCODER)
    wanted = json.loads((folder / BASE).read_text())
    for encoder in pretrained:
        if identify(encoder) == wanted:
            return encoder
    raise BenchError(
        f"This fit holds only the weights that it trained, and {pretrained[0]} with the rest is "
        "gone or has changed. Put that model back, or fit again."
    )


def load_weights(network: Network, folder: Path) -> None:
    """Into a network that was built from `find_encoder`."""
    if (folder / ENCODER).is_dir():
        safetensors.torch.load_model(network.head, folder / HEAD)
    else:
        network.set_weights(safetensors.torch.load_file(folder / TRAINED))
