"""The contract of a neural system: an encoding, a head, a loss and a decoding."""

import gc
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from torch import nn

from clarity_bench.data.split import Example, Split
from clarity_bench.model import Array, Cost, Model, Outputs
from clarity_bench.progress import track
from clarity_bench.runner import cost
from clarity_bench.runner.batching import Item
from clarity_bench.runner.device import is_out_of_memory
from clarity_bench.runner.loading import load_encoder, quiet
from clarity_bench.runner.losses import Loss, cross_entropy
from clarity_bench.runner.network import Network, Tensors, out_of_memory
from clarity_bench.runner.packed import wrap
from clarity_bench.runner.tokens import Tokenizer, Tokens, shared_tokenizer
from clarity_bench.runner.training import Trainer
from clarity_bench.settings import NeuralSettings

S = TypeVar("S", bound=NeuralSettings)


class NeuralModel(Model[S]):
    """Give `encode` and `head`. The runner trains, predicts, saves and loads."""

    all_tokens = False
    """Whether the head reads `States.tokens`. If not, the encoder can skip work."""
    network: Network
    stats: dict[str, Array]
    """What `statistics` found in the training part."""

    @abstractmethod
    def encode(self, example: Example) -> Sequence[Tokens]:
        """One or more windows, made with `self.tokenize`."""

    @abstractmethod
    def head(self, width: int) -> nn.Module:
        """A module from `States` to named logits: by default, those of each task."""

    def loss(self, logits: Tensors, targets: Tensors) -> Sequence[Loss]:
        """The terms of the objective. `targets` holds each task's label indices."""
        return [cross_entropy(logits[task], targets[task]) for task in self.tasks]

    def outputs(self, logits: Tensors) -> Tensors:
        """What is stored, combined across an ensemble, and decoded."""
        return {name: each.softmax(dim=-1) for name, each in logits.items()}

    def statistics(self, train: Split) -> dict[str, Array]:
        """What to keep of the training part, as `self.stats`: by default, its label counts."""
        return {
            name: np.bincount(train.labels(name), minlength=len(task.labels))
            for name, task in self.tasks.items()
        }

    def features(self, examples: Sequence[Example]) -> Array | None:
        """Numbers for each example that the head gets as `States.features`."""
        return None

    def training_windows(self, windows: Sequence[Tokens]) -> Sequence[Tokens]:
        """The windows of an example to train on. Validation and prediction read them all."""
        return windows

    def rate_multiplier(self, parameter: str) -> float:
        """The parameter groups. A name starts with `encoder.` or `head.`."""
        return self.settings.head_rate if parameter.startswith("head.") else 1.0

    @cached_property
    def tokenize(self) -> Tokenizer:
        """Call as `tokenize(text, pair=None, limit=None)`."""
        return shared_tokenizer(self.settings.encoder)

    # The runner's side of the contract.

    def fit(self, train: Split, validation: Split) -> None:
        self.stats = self.statistics(train)
        with self._on_device():
            self.build(self.settings.encoder, self.settings.precision)
            self.facts |= Trainer(self, train, validation).run()
        self.facts["parameters"] = sum(each.numel() for each in self.network.parameters())
        if self.context.device.kind == "cuda":
            self.facts["peak_gpu_memory"] = torch.cuda.max_memory_allocated()

    def predict(self, examples: Sequence[Example]) -> Outputs:
        with self._on_device():
            items = self.items(examples)
            with track("Predicting", sum(map(len, items))) as advance:
                return self.infer(items, advance)

    def save(self, folder: Path) -> None:
        with quiet():
            self.network.encoder.model.save_pretrained(folder / "encoder")
            self.tokenize.backend.save_pretrained(folder / "encoder")
        safetensors.torch.save_model(self.network.head, str(folder / "head.safetensors"))
        safetensors.numpy.save_file(self.stats, folder / "stats.safetensors")

    def load(self, folder: Path) -> None:
        self.stats = safetensors.numpy.load_file(folder / "stats.safetensors")
        self.tokenize = Tokenizer(str(folder / "encoder"))
        # Weights that a GPU trained in bf16 predict in fp32 where bf16 would crawl.
        precision = self.settings.precision if self.context.device.fast_bf16 else "fp32"
        with self._on_device():
            self.build(str(folder / "encoder"), precision)
        safetensors.torch.load_model(self.network.head, folder / "head.safetensors")

    def estimate(self, examples: Sequence[Example]) -> Cost:
        return cost.estimate(self, examples)

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        device = self.context.device
        if device.kind == "cuda":
            gc.collect()  # whatever still holds the last fit's memory
            torch.cuda.set_device(device.id)
            torch.cuda.reset_peak_memory_stats()
        try:
            yield
        except RuntimeError as error:  # such as the weights or the optimizer's state not fitting
            if is_out_of_memory(error):
                raise out_of_memory(device) from error
            raise

    def build(self, encoder: str, precision: str = "fp32") -> None:
        settings = self.settings
        torch.manual_seed(settings.seed)
        backbone = load_encoder(encoder, settings.encoder_dropout)
        backbone.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
        torch.manual_seed(settings.seed)  # whatever the loader drew, the head starts alike
        head = self.head(backbone.config.hidden_size)
        device = self.context.device
        wrapped = wrap(backbone, compiled=settings.compile)
        self.network = Network(wrapped, head, device, precision, self.all_tokens)

    def items(self, examples: Sequence[Example]) -> list[Item]:
        if not examples:
            return []
        encoded = [self.encode(example) for example in examples]
        self.network.encoder.check_length(max(len(w) for windows in encoded for w in windows))
        features = self.features(examples)
        return list(map(Item, encoded) if features is None else map(Item, encoded, features))

    def infer(self, items: Sequence[Item], advance: Callable[[int], None]) -> Outputs:
        outputs = self.outputs(self.network.infer(items, advance))
        return {name: tensor.numpy() for name, tensor in outputs.items()}
