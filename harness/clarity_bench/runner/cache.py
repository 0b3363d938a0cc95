"""What frozen models have computed, kept on disk by the content of their input."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import xxhash
from safetensors import SafetensorError, safe_open
from torch import Tensor

from clarity_bench.base.files import locked
from clarity_bench.base.progress import track
from clarity_bench.runner.batching import spans_within
from clarity_bench.runner.sealed import is_whole, list_sealed, write_sealed
from clarity_bench.runner.tokens import Tokens

SHARD_TOKENS = 2**13
"""The input of one file, which is the most that an interruption loses."""

Compute = Callable[[Sequence[Tokens]], Sequence[Tensor]]


def content_key(window: Tokens) -> str:
    return xxhash.xxh3_128_hexdigest(window.ids.tobytes() + window.segments.tobytes())


class TensorCache:
    """A tensor for each key. A damaged file counts as absent."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._paths: dict[str, Path] = {}
        self._files: dict[Path, Any] = {}
        self._list_files()

    def __contains__(self, key: str) -> bool:
        """A file is checked when it is first needed."""
        path = self._paths.get(key)
        if path is not None and path not in self._files:
            if is_whole(path):
                self._files[path] = safe_open(path, "pt")
            else:
                path.unlink(missing_ok=True)
        return path in self._files

    def __getitem__(self, key: str) -> Tensor:
        if key not in self:
            raise KeyError(key)
        tensor: Tensor = self._files[self._paths[key]].get_tensor(key)
        return tensor

    def fill(
        self,
        title: str,
        windows: Mapping[str, Tokens],
        compute: Compute,
        has_room: Callable[[], bool] = lambda: True,
    ) -> None:
        """Compute and keep the tensor of each key that has none, for as long as there is room."""
        with locked(self.folder.with_suffix(".lock")):
            for draft in self.folder.glob(".*"):  # half written when a process was killed
                draft.unlink()
            self._list_files()
            missing = [key for key in windows if key not in self]
            missing.sort(key=lambda key: -len(windows[key]))
            inputs = [windows[key] for key in missing]
            with track(title, sum(map(len, inputs))) as advance, torch.no_grad():
                for span in spans_within(inputs, SHARD_TOKENS):
                    if not has_room():
                        break
                    tensors = (each.to("cpu", copy=True) for each in compute(inputs[span]))
                    shard = dict(zip(missing[span], tensors, strict=True))
                    self._paths |= dict.fromkeys(shard, write_sealed(self.folder, "shard", shard))
                    advance(sum(map(len, inputs[span])))

    def _list_files(self) -> None:
        for path in {*list_sealed(self.folder)} - {*self._paths.values()}:
            with suppress(OSError, SafetensorError), safe_open(path, "pt") as file:
                self._paths |= dict.fromkeys(file.keys(), path)


def free_bytes(folder: Path) -> int:
    """The room on the disk that the folder is on, or will be."""
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free
