"""The run store: folders of plain files, each of which appears whole or not at all."""

import json
import re
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from pathlib import Path

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import (
    folder_bytes,
    is_locked,
    locked,
    replacing,
    writing,
)
from clarity_bench.base.notices import warn
from clarity_bench.store.manifest import Damaged, Manifest, read_manifest, write_manifest

Files = dict[str, bytes]
PackedEntry = tuple[Manifest, Files]


class Collection:
    """Entries of one kind. Each is a folder, named by its key, with a sealed manifest."""

    def __init__(self, root: Path, kind: str) -> None:
        self.root, self.kind = root, kind

    def path(self, key: str) -> Path:
        return self.root / f"{self.kind}s" / key

    def scratch(self, key: str) -> Path:
        return self.root / "unfinished" / f"{self.kind}s" / key

    def lock(self, key: str) -> AbstractContextManager[None]:
        return locked(self._lock_path(key))

    def is_busy(self) -> bool:
        """Whether some command is making an entry."""
        return any(is_locked(self._lock_path(key)) for key in self.unfinished())

    def _lock_path(self, key: str) -> Path:
        return self.root / "locks" / f"{self.kind}-{key}"

    def __contains__(self, key: str) -> bool:
        return self.path(key).exists()

    def stored(self) -> list[str]:
        return _keys(self.path(""))

    def unfinished(self) -> list[str]:
        return _keys(self.scratch(""))

    def size(self, key: str) -> int:
        return folder_bytes(self.path(key)) + folder_bytes(self.scratch(key))

    def read(self, key: str) -> Manifest:
        return read_manifest(self.path(key), f"{self.kind}.json")

    def ensure(
        self,
        key: str,
        make: Callable[[Path], Manifest],
        is_outdated: Callable[[Manifest], bool] = lambda manifest: False,
    ) -> Manifest:
        """Read an entry, first having `make` write it if it is absent, damaged or outdated."""
        with suppress(Damaged):  # without the lock, so that a read-only store can be read
            if not is_outdated(manifest := self.read(key)):
                return manifest
        with self.lock(key):
            if key in self:
                try:
                    if not is_outdated(manifest := self.read(key)):
                        return manifest
                    self._set_aside(key, f"{self.path(key)} is from weights that were replaced.")
                except Damaged as error:
                    self._set_aside(key, error.finding)
            self._write(key, make)
            return self.read(key)

    def _set_aside(self, key: str, finding: str) -> None:
        aside = self.root / "damaged" / f"{self.kind}-{key}-{time.time_ns()}"
        with writing(aside):
            aside.parent.mkdir(exist_ok=True)
            self.path(key).rename(aside)
        warn(f"{finding} Moved it to {aside}; making it again.")

    def _write(self, key: str, make: Callable[[Path], Manifest]) -> None:
        draft = self.scratch(key) / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        try:
            with writing(self.root):
                draft.mkdir(parents=True)
                write_manifest(draft, f"{self.kind}.json", make(draft))
                self.path(key).parent.mkdir(exist_ok=True)
                draft.rename(self.path(key))
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(self.scratch(key))

    def pack(self, key: str) -> PackedEntry:
        """An entry as plain values, to send to another machine."""
        manifest, folder = self.read(key), self.path(key)
        files = pack_files(folder, folder.rglob("*"))
        del files[f"{self.kind}.json"]
        return manifest, files

    def unpack(self, key: str, packed: PackedEntry) -> None:
        def make(folder: Path) -> Manifest:
            unpack_files(packed[1], folder)
            return packed[0]

        self.ensure(key, make)

    def remove(self, key: str) -> int:
        """Delete an entry, and whatever an interrupted attempt at it left. Give the bytes freed."""
        with self.lock(key):
            freed = self.size(key)
            shutil.rmtree(self.scratch(key), ignore_errors=True)
            shutil.rmtree(self.path(key), ignore_errors=True)
        return freed


def pack_files(folder: Path, paths: Iterable[Path]) -> Files:
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths if p.is_file()}


def unpack_files(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _keys(folder: Path) -> list[str]:
    return sorted(
        path.name for path in folder.glob("*") if re.fullmatch("[0-9a-f]{12,}", path.name)
    )


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.fits = Collection(root, "fit")
        self.outputs = Collection(root, "output")
        self.runs = Collection(root, "run")
        self.cache = root / "cache"
        self.extra = self.cache / "extra"
        """Copies of the files of extra training rows."""
        self.computed = [self.cache / name for name in ("states", "features", "pairs")]
        """The parts of the cache that can be computed again."""

    def was_refitted(self, fits: Iterable[Manifest]) -> bool:
        """Whether any of these has been made again with other weights, as a GPU would."""
        for facts in fits:
            with suppress(OSError, ValueError):
                stored = json.loads((self.fits.path(facts["key"]) / "fit.json").read_bytes())
                if stored.get("weights") != facts.get("weights"):
                    return True
        return False

    def note_asked(self, recipe: str) -> None:
        """From now on its name means this recipe, even if a later one is stored."""
        with suppress(BenchError), replacing(self.root / "asked" / recipe) as draft:  # if writable
            draft.write_text(datetime.now(UTC).isoformat())

    def last_asked(self, recipe: str) -> datetime | None:
        try:
            return datetime.fromisoformat((self.root / "asked" / recipe).read_text())
        except (OSError, ValueError):
            return None
