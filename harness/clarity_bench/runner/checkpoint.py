"""The state of a fit at any step. The two latest are kept, in case one is damaged."""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open

from clarity_bench.base.notices import warn
from clarity_bench.runner.network import Network, Tensors
from clarity_bench.runner.sealed import is_whole, list_sealed, write_sealed

MOST_LOST_SECONDS = 120
SPARE_SECONDS = 15
"""For a step or a save that takes longer than any before."""
BYTES_PER_SECOND = 100e6
"""What a slow disk writes, until a save has been timed."""
CHEAP_SHARE = 0.02
"""Between epochs, a checkpoint is also saved if that adds no more than this to the time."""


@dataclass
class TrainingProgress:
    epochs: list[dict[str, float]] = field(default_factory=list)
    """The figures of each finished epoch."""
    best_epoch: int = 0
    step: int = 0
    """The optimizer steps taken, in all epochs."""
    seconds: float = 0.0
    saves: int = 0


class TrainingState:
    """All that a resumed fit needs to end as an uninterrupted one would."""

    def __init__(self, folder: Path, network: Network, optimizer: torch.optim.Optimizer) -> None:
        self.folder, self.network, self.optimizer = folder, network, optimizer
        self.progress = TrainingProgress()
        self.best: Tensors = {}
        self.loss = torch.zeros((), device=network.device.id)
        """The sum over this epoch's steps."""
        self.validated: Tensors = {}
        """The logits of the validation rows that this epoch has reached."""
        self._saved_at = self._ticked_at = time.monotonic()
        self._longest_tick = 0.0
        weight_bytes = sum(each.nbytes for each in network.trained_weights().values())
        self._save_seconds = 4 * weight_bytes / BYTES_PER_SECOND

    def keep_best(self) -> None:
        self.best.clear()  # first, so that the device never holds two copies
        self.best = {name: each.clone() for name, each in self.network.trained_weights().items()}
        self.progress.best_epoch = len(self.progress.epochs)

    def is_due(self, *, if_cheap: bool = False) -> bool:
        """Whether one more step, and then saving, would put two minutes of work at risk."""
        now = time.monotonic()
        self.progress.seconds += now - self._ticked_at
        self._longest_tick, self._ticked_at = max(self._longest_tick, now - self._ticked_at), now
        unsaved = now - self._saved_at
        if if_cheap and self._save_seconds < CHEAP_SHARE * unsaved:
            return True
        # The cap keeps a very slow disk from taking all the time.
        saving = min(SPARE_SECONDS + self._save_seconds, MOST_LOST_SECONDS / 2)
        return unsaved + self._longest_tick + saving > MOST_LOST_SECONDS

    def save(self) -> None:
        started = time.monotonic()
        groups = {
            "weights": self.network.trained_weights(),
            "best": self.best,
            "epoch": {"loss": self.loss},
            "validated": self.validated,
            **self.optimizer.state_dict()["state"],
        }
        tensors = {
            f"{g}/{name}": each for g, group in groups.items() for name, each in group.items()
        }
        self.progress.saves += 1
        facts = {"progress": asdict(self.progress), "scaler": self.network.scaler.state_dict()}
        for older in list_sealed(self.folder)[:-1]:
            older.unlink()
        prefix = f"checkpoint{self.progress.saves:08}"
        write_sealed(self.folder, prefix, tensors, {"facts": json.dumps(facts)})
        self._saved_at = self._ticked_at = time.monotonic()
        self._save_seconds = self._saved_at - started
        self._longest_tick = 0.0  # so that one stall doesn't cause a save at every later step
        self.progress.seconds += self._save_seconds

    def restore(self) -> bool:
        """Go back to the latest whole checkpoint, and tell whether there was one."""
        for draft in self.folder.glob(".*"):  # half written when a process was killed
            draft.unlink()
        for path in reversed(list_sealed(self.folder)):
            if is_whole(path):
                self._load(path)
                return True
            warn(f"{path} is damaged, so this fit goes back to the state before it.")
            path.unlink()
        return False

    def _load(self, path: Path) -> None:
        groups: dict[str, Tensors] = {}
        with safe_open(path, "pt") as file:
            facts, keys = json.loads(file.metadata()["facts"]), file.keys()
            for key in keys:
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()  # off the file
        self.progress = TrainingProgress(**facts["progress"])
        self.network.scaler.load_state_dict(facts["scaler"])
        self.network.set_weights(groups.pop("weights"))
        self.best, self.validated = groups.pop("best", {}), groups.pop("validated", {})
        self.loss.copy_(groups.pop("epoch")["loss"])
        state = {int(index): tensors for index, tensors in groups.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        self._saved_at = self._ticked_at = time.monotonic()
