"""Content digests, atomic writes, locks, and where the bundled files lie."""

import errno
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.base.notices import say

PathLike = str | os.PathLike[str]
PACKAGE = Path(__file__).parents[1]
# A wheel carries benchmarks.toml and leaderboards/ inside the package; a checkout, at its root.
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]
_UNWRITABLE = [
    os.strerror(getattr(errno, name))
    for name in (
        "ENOSPC",
        "EDQUOT",
        "EFBIG",
        "EROFS",
        "EACCES",
        "EPERM",
        "ENOTDIR",
        "EEXIST",
        "EISDIR",
    )
]


def digest(*values: object) -> str:
    """A stable key for JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def checksums(folder: Path, files: Iterable[Path]) -> dict[str, str]:
    """The checksum of each file, by its path within `folder`."""
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files if path.is_file()}


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Report a full disk or a missing permission as such."""
    try:
        yield
    except Exception as error:
        # safetensors and tokenizers pass on the system's errors as text.
        if isinstance(error, BenchError) or not any(sign in str(error) for sign in _UNWRITABLE):
            raise
        raise BenchError(
            f"Can't write {target}: {first_line(error)}. Make room there (`bench runs --prune` "
            "deletes stored weights) or choose another folder, then repeat the command."
        ) from error


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Give a path to write to, which becomes `target` only once it is whole."""
    draft = target.with_name(f".{target.name}.{os.getpid()}.draft")
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            flush(draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock across processes. The system frees it when its holder dies."""
    from filelock import FileLock, Timeout

    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path, is_singleton=True)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            say("Waiting for another command that is doing the same work.")
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
