"""The encoder under a system's head, kept within the device's memory."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from clarity_bench.base.errors import BenchError
from clarity_bench.base.hardware import Device
from clarity_bench.base.notices import say
from clarity_bench.runner.backbones import Backbone
from clarity_bench.runner.batching import GPU_TOKENS, EncodedExample, pass_tokens, spans_within
from clarity_bench.runner.device import attention_kernels, autocast, is_out_of_memory, recomputed
from clarity_bench.runner.frozen import FrozenLayers
from clarity_bench.runner.losses import Loss, objective
from clarity_bench.runner.tokens import Tokens

T = TypeVar("T")
Tensors = dict[str, Tensor]
Objective = Callable[[Tensors, Tensors], Sequence[Loss]]

# The system kills a process that fills the main memory, rather than raising an error. So there,
# a pass holds at most this many token states (tokens x layers x width): about 4 GB in training.
MAIN_MEMORY_STATES = 2**25


@dataclass(frozen=True)
class States:
    """What a head gets: the encoder's last layer for a batch of examples."""

    examples: int
    first: Tensor
    """[windows, width]: the state at position 0 of each window."""
    owners: Tensor
    """[windows]: the example that each window belongs to."""
    tokens: Sequence[Tensor]
    """[length, width] for each window, if the model sets `all_tokens`."""
    features: Tensor
    """[examples, ...]: what the model's `features` gave."""

    @property
    def last(self) -> Tensor:
        """[windows, width]: the state of each window's last token, as a decoder's head reads it."""
        if not self.tokens:
            raise BenchError("A head that reads States.last needs all_tokens = True in its model.")
        return torch.stack([window[-1] for window in self.tokens])

    def pool(self, vectors: Tensor, how: Literal["max", "mean"]) -> Tensor:
        """One vector for each example, from one for each window."""
        pooled = vectors.new_full((self.examples, vectors.shape[1]), -torch.inf)
        owners = self.owners[:, None].expand_as(vectors)
        reduce = "amax" if how == "max" else how
        return pooled.scatter_reduce(0, owners, vectors, reduce, include_self=False)


class Network(nn.Module):
    def __init__(
        self, encoder: Backbone, head: nn.Module, device: Device, precision: str, all_tokens: bool
    ) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head
        self.device, self.precision, self.all_tokens = device, precision, all_tokens
        states = encoder.config.num_hidden_layers * encoder.config.hidden_size
        self.budget: int = GPU_TOKENS if device.kind == "cuda" else MAIN_MEMORY_STATES // states
        """The most tokens in one pass. It shrinks when the memory runs out."""
        self.frozen: FrozenLayers | None = None
        self.scaler = torch.amp.GradScaler(device.kind, enabled=precision == "fp16")
        """In fp16, small gradients would vanish unless the loss is scaled up."""
        self.to(device.id)

    def trained_weights(self) -> Tensors:
        """All that training can change: the whole head, and what isn't frozen of the encoder."""
        frozen = {id(each) for each in self.encoder.parameters() if not each.requires_grad}
        state = self.state_dict(keep_vars=True).items()
        once = {id(each): (name, each) for name, each in state if id(each) not in frozen}  # if tied
        return {name: each.detach() for name, each in once.values()}

    def set_weights(self, source: Tensors) -> None:
        for name, tensor in self.trained_weights().items():
            tensor.copy_(source[name])

    def forward(self, items: Sequence[EncodedExample]) -> Tensors:
        """The head's logits."""
        encoder = self.encoder
        windows = [window for item in items for window in item.windows]
        lengths = [len(window) for window in windows]
        owners = np.repeat(np.arange(len(items)), [len(item.windows) for item in items])
        features = [np.empty(0) if item.features is None else item.features for item in items]
        spans = spans_within(windows, self.budget) if self.training else self._passes(windows)
        encode = self._encode_again_later if len(spans) > 1 and self.training else self._encode
        hidden = torch.cat([encode(windows[span]) for span in spans])
        states = States(
            examples=len(items),
            first=encoder.firsts(hidden, lengths) if self.all_tokens else hidden,
            owners=encoder.send(owners),
            tokens=hidden.split(lengths) if self.all_tokens else (),
            features=encoder.send(np.array(features, dtype=np.float32)),
        )
        logits: Tensors = self.head(states)
        return logits

    def _encode(self, windows: Sequence[Tokens]) -> Tensor:
        encode = self.encoder if self.frozen is None else self.frozen.encode
        with autocast(self.device, self.precision):
            hidden: Tensor = encode(windows, first_only=not self.all_tokens)
        return hidden.float()

    @torch.no_grad()
    def warm_up(self, window: Tokens) -> None:
        """Let the encoder's layers see one input."""
        self.eval()._encode([window])

    def _encode_again_later(self, windows: Sequence[Tokens]) -> Tensor:
        """For an example over the budget: hold no activations, and redo them for the gradient."""
        anchor = torch.empty(0, device=self.device.id)  # names the device whose dropout to replay
        hidden: Tensor = recomputed(lambda _: self._encode(windows), anchor)
        return hidden

    def backpropagate(
        self, items: Sequence[EncodedExample], targets: Tensors, loss: Objective
    ) -> Tensor:
        """Set the gradient of one batch, in as many passes as the memory needs. Give its loss."""

        def attempt() -> Tensor:
            self._clear_gradient()
            spans = self._passes(items)
            whole: Sequence[Loss] = ()
            values = []
            for span in spans:
                logits = self(items[span])
                terms = loss(logits, {task: labels[span] for task, labels in targets.items()})
                if not whole:  # the normalisers of the whole batch, which need no real logits
                    blank = {k: v.new_zeros(len(items), *v.shape[1:]) for k, v in logits.items()}
                    whole = terms if len(spans) == 1 else loss(blank, targets)
                value = objective(terms, whole)
                self.scaler.scale(value).backward()
                values.append(value.detach())
            return torch.stack(values).sum()

        self.train()
        return self._within_memory(attempt, items)

    def _clear_gradient(self) -> None:
        table = self.encoder.model.get_input_embeddings()
        kept = table.weight.grad
        self.zero_grad()
        if self.device.kind == "cpu" and type(table) is nn.Embedding and table.weight.requires_grad:
            # A pass adds the few rows that it used to this, rather than fill a table of its own.
            table.sparse = True
            table.weight.grad = torch.zeros_like(table.weight) if kept is None else kept.zero_()

    @torch.no_grad()
    def infer(
        self, items: Sequence[EncodedExample], advance: Callable[[int], None] = lambda tokens: None
    ) -> Tensors:
        """The logits of any number of examples. `advance` is told the tokens done."""
        self.eval()
        parts = []
        for span in self._passes(items):
            parts.append(self._within_memory(partial(self, items[span]), items[span]))
            advance(sum(map(len, items[span])))
        return {name: torch.cat([part[name] for part in parts]).cpu() for name in parts[0]}

    def _passes(self, things: Sequence[Sized]) -> list[slice]:
        return spans_within(things, min(self.budget, pass_tokens(self.device)))

    def _within_memory(self, attempt: Callable[[], T], items: Sequence[EncodedExample]) -> T:
        while True:
            try:
                with attention_kernels():
                    return attempt()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            # Out here the error has let go of the failed pass's tensors.
            window = max(len(window) for item in items for window in item.windows)
            tried = min(self.budget, sum(map(len, items)))
            if tried > window:
                self.budget = max(window, tried // 2)
                say(f"Out of memory: going on with {self.budget} tokens in a pass.")
            elif self.training and not self.encoder.checkpointing:
                self.encoder.checkpoint_layers()
                say("Out of memory: going on with gradient checkpointing.")
            else:
                raise out_of_memory(self.device)


def out_of_memory(device: Device) -> BenchError:
    return BenchError(
        f"Out of memory on {device.name}, even for one window at a time. "
        "Free some, or choose a smaller encoder or shorter windows (--profile quick)."
    )
