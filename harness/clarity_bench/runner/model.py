"""The contract of a neural system: an encoding, a head, a loss and a decoding."""

import gc
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
import torch
from torch import nn

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import digest
from clarity_bench.base.notices import say
from clarity_bench.base.pretrained import identify
from clarity_bench.base.progress import track
from clarity_bench.data.split import Example, Split
from clarity_bench.plugin.model import Cost, Model, Outputs
from clarity_bench.runner import MATHEMATICS, cost, weights
from clarity_bench.runner.backbones import wrap
from clarity_bench.runner.backbones.linear import accelerate
from clarity_bench.runner.backbones.packed import Packed
from clarity_bench.runner.batching import EncodedExample
from clarity_bench.runner.coverage import share_encoded
from clarity_bench.runner.device import DTYPES, is_out_of_memory
from clarity_bench.runner.frozen import FrozenLayers
from clarity_bench.runner.loading import load_encoder
from clarity_bench.runner.losses import Loss, cross_entropy
from clarity_bench.runner.network import Network, Tensors, out_of_memory
from clarity_bench.runner.settings import NeuralSettings
from clarity_bench.runner.tokens import Tokenizer, Tokens, shared_tokenizer
from clarity_bench.runner.training import Rows, Trainer, TrainingPlan
from clarity_bench.scoring.metrics import macro_f1

ESTIMATE_SAMPLE = 100
REMEMBERED_AFTER_LOADING = 2**11
"""Encodings, enough for `share_read` to find those that `predict` made of a batch."""
USUAL_TEXT = (
    "Mr. President, will you sign the bill this week, and what do you say to its critics?",
    "Well, look, I haven't seen it yet. We've worked very hard with Congress, and I think the "
    "American people want us to get it done. But I'm not going to speculate. Thank you.",
)
"""It shows the int8 layers how large their inputs are."""
S = TypeVar("S", bound=NeuralSettings)


class NeuralModel(Model[S]):
    """Give `encode` and `head`. The runner trains, predicts, saves and loads."""

    all_tokens = False
    """Whether the head reads `States.tokens` or `States.last`. If not, some work is skipped."""
    network: Network
    stats: dict[str, Array]
    """What `statistics` found in the training part."""

    @abstractmethod
    def encode(self, example: Example) -> Sequence[Tokens]:
        """One or more windows, made with `self.tokenize`."""

    @abstractmethod
    def head(self, width: int) -> nn.Module:
        """A module from `States` to named logits: by default, those of each task."""

    def load_backbone(self, **options: Any) -> Any:
        """The Hugging Face model under the head. `options` go to its `from_pretrained`.

        Override this to add adapters or to load in a lower precision. The runner then trains and
        saves only the parameters that require a gradient, and calls it again to load a fit.
        """
        settings = self.settings
        return load_encoder(
            self._source, settings.encoder_dropout, settings.encoder_layers, **options
        )

    def targets(self, split: Split) -> dict[str, Array]:
        """What `loss` gets for each row: by default, each task's label index.

        Any named arrays will do, such as [rows, labels] probabilities as soft labels.
        """
        return {task: split.labels(task) for task in self.tasks}

    def loss(self, logits: Tensors, targets: Tensors) -> Sequence[Loss]:
        """The terms of the objective, for a batch's part of `targets`."""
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
            self._build(self.settings.encoder, self.settings.precision)
            trainer = self._trainer(train, validation)
            self.facts |= trainer.run()
        self.context.extra_seconds += trainer.earlier_seconds
        self.facts["parameters"] = sum(each.numel() for each in self.network.parameters())
        if self.context.device.kind == "cuda":
            self.facts["peak_gpu_memory"] = torch.cuda.max_memory_allocated()

    def predict(self, examples: Sequence[Example]) -> Outputs:
        with self._on_device():
            encoded = self._encode_all(examples)
            with track("Predicting", sum(map(len, encoded))) as advance:
                return self._output_arrays(self.network.infer(encoded, advance))

    def share_read(self, examples: Sequence[Example]) -> list[float]:
        return [share_encoded(example, self.encode, self.tokenize) for example in examples]

    def save(self, folder: Path) -> None:
        """The whole encoder; or, if most of it stays as pretrained, only what was trained."""
        safetensors.numpy.save_file(self.stats, folder / "stats.safetensors")
        if self.settings.frozen_layers or self._has_own_backbone:
            weights.save_trained(self.network, self.settings.encoder, folder)
        else:
            weights.save_whole(self.network, self.tokenize, folder)

    def load(self, folder: Path) -> None:
        self.stats = safetensors.numpy.load_file(folder / "stats.safetensors")
        encoder = weights.find_encoder(
            folder, [self.settings.encoder, *self.settings.more_encoders]
        )
        self.tokenize = Tokenizer(encoder, REMEMBERED_AFTER_LOADING)
        device = self.context.device
        precision: str = self.settings.precision
        if self.settings.int8:
            precision = device.precision
        elif precision != device.precision:
            precision = "fp32"  # an arithmetic that the device lacks would crawl
        with self._on_device():
            self._build(encoder, precision)
        weights.load_weights(self.network, folder)
        if self.settings.int8:
            self.network.warm_up(self.tokenize(*USUAL_TEXT, limit=64))

    def estimate(self, examples: Sequence[Example]) -> Cost:
        sample = examples[:: max(1, len(examples) // ESTIMATE_SAMPLE)]
        lengths = [list(map(len, self.training_windows(self.encode(each)))) for each in sample]
        found = cost.estimate(self.settings, self.context.device, lengths, len(examples))
        return Cost(found.seconds, 0) if self._has_own_backbone else found  # whose size is unknown

    @property
    def _has_own_backbone(self) -> bool:
        return type(self).load_backbone is not NeuralModel.load_backbone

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

    def _build(self, encoder: str, precision: str = "fp32") -> None:
        settings, device = self.settings, self.context.device
        torch.manual_seed(settings.seed)
        self._source = encoder
        pretrained = self.load_backbone()
        if settings.freeze_embeddings:
            pretrained.get_input_embeddings().requires_grad_(False)
        for parameter in pretrained.parameters():
            if parameter.requires_grad:  # in fewer bits, most steps would be rounded away
                parameter.data = parameter.data.float()
        backbone = wrap(pretrained, compiled=settings.compile, is_stock=not self._has_own_backbone)
        if not settings.compile or settings.int8:
            accelerate(backbone, device, DTYPES[precision], settings.int8)
        torch.manual_seed(settings.seed)  # whatever the loader drew, the head starts alike
        head = self.head(backbone.config.hidden_size)
        self.network = Network(backbone, head, device, precision, self.all_tokens)
        if settings.frozen_layers:
            backbone.freeze(settings.frozen_layers)
            if isinstance(backbone, Packed) and not settings.int8:
                what = identify(encoder), settings.frozen_layers, device.kind, precision
                folder = self.context.cache / "states" / digest(*what, MATHEMATICS)
                self.network.frozen = FrozenLayers(backbone, folder, device, precision)

    def _encode_all(self, examples: Sequence[Example]) -> list[EncodedExample]:
        if not examples:
            return []
        encoded = [self.encode(example) for example in examples]
        self.network.encoder.check_length(max(len(w) for windows in encoded for w in windows))
        features = self.features(examples)
        if features is None:
            return list(map(EncodedExample, encoded))
        return list(map(EncodedExample, encoded, features))

    def _output_arrays(self, logits: Tensors) -> Outputs:
        return {name: tensor.numpy() for name, tensor in self.outputs(logits).items()}

    def _target_arrays(self, split: Split) -> dict[str, Array]:
        arrays = {k: np.asarray(each) for k, each in self.targets(split).items()} if split else {}
        if any(len(each) != len(split) for each in arrays.values()):
            raise BenchError(f"{type(self).__name__}.targets must give a row for each example.")
        return {k: a.astype(np.float32) if a.dtype == np.float64 else a for k, a in arrays.items()}

    def _trainer(self, train: Split, validation: Split) -> Trainer:
        def score(logits: Tensors) -> dict[str, float]:
            predictions = self.decode(self._output_arrays(logits)).items()
            return {
                task: macro_f1(each.labels, validation.gold[task]) for task, each in predictions
            }

        learned = [
            replace(each, windows=self.training_windows(each.windows))
            for each in self._encode_all(train.examples)
        ]
        held_out = self._encode_all(validation.examples)
        if self.settings.frozen_layers and not self.network.frozen:
            say("This backbone can't start from kept states, so its frozen layers run every epoch.")
        if self.network.frozen:
            with self.context.untimed():
                self.network.frozen.keep(w for each in (*learned, *held_out) for w in each.windows)
        return Trainer(
            self.network,
            TrainingPlan(self.settings, self.loss, self.rate_multiplier, score),
            Rows(learned, self._target_arrays(train)),
            Rows(held_out, self._target_arrays(validation)),
            self.context.scratch,
        )
