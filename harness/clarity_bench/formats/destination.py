"""The one guard on the files that a user asks for, as with `-o`."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike, flush

STARTS = {
    ".xlsx": (b"PK",),
    ".zip": (b"PK",),
    ".parquet": (b"PAR1",),
    ".pdf": (b"%PDF",),
    ".png": (b"\x89PNG",),
    ".svg": (b"<",),
    ".html": (b"<",),
    ".json": (b"{", b"["),
    ".jsonl": (b"{",),
}
"""How a file of each kind starts. Any other kind is plain text."""
DESCRIPTORS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
_data_files: set[Path] = set()


def protect(files: Iterable[Path]) -> None:
    """From now on, no output of this process replaces these files of a benchmark."""
    _data_files.update(files)


def check_output(
    path: Path,
    suffix: str,
    *,
    inputs: Iterable[PathLike] = (),
    force: bool = False,
    is_earlier_output: Callable[[Path], bool] = lambda path: True,
) -> None:
    """Refuse to write where something of value would be lost.

    Args:
        path: Where to write.
        suffix: The usual ending of the kind of file that is written.
        inputs: Files that the command reads. Like data files, they are never replaced.
        force: Replace a file of another kind.
        is_earlier_output: A closer look at a file of the same kind.
    """
    with _writing(path):
        if path.is_dir() or path.is_block_device():
            raise BenchError(f"{path} is a {'folder' if path.is_dir() else 'disk'}. Name a file.")
        if not path.is_file():
            return
        for role, files in (("the input", inputs), ("a benchmark's data", _data_files)):
            if any(os.path.exists(file) and path.samefile(file) for file in files):  # noqa: PTH110
                raise BenchError(f"{path} is {role}, and is never overwritten. Name another file.")
        if _is_stream(path):
            return
        if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
            raise BenchError(f"{path} is read-only. Name another file.")
        if force or not path.stat().st_size:
            return
        if not (_is_of_kind(path, suffix) and is_earlier_output(path)):
            raise BenchError(
                f"{path} exists, and isn't an earlier output of this kind. "
                "Name another file, or replace it with --force."
            )


@contextmanager
def open_output(
    path: Path,
    suffix: str,
    *,
    inputs: Iterable[PathLike] = (),
    force: bool = False,
    is_earlier_output: Callable[[Path], bool] = lambda path: True,
) -> Iterator[IO[bytes]]:
    """After `check_output`. A file changes only once it is whole, and keeps its links and mode."""
    check_output(path, suffix, inputs=inputs, force=force, is_earlier_output=is_earlier_output)
    with _writing(path):
        if _is_stream(path):
            with path.open("ab") as sink:
                yield sink
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name[:50]}.{os.getpid()}.draft")
        try:
            with draft.open("wb") as sink:
                if target.exists():
                    shutil.copymode(target, draft)
                yield sink
            flush(draft)
            if target.exists() and _identity(target) != _identity(draft):
                shutil.copyfile(draft, target)
            else:
                draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _identity(path: Path) -> tuple[int, int, int]:
    """What a file would lose if another took its name: its hard links and its owners."""
    status = path.stat()
    return status.st_nlink, status.st_uid, status.st_gid


def _is_stream(path: Path) -> bool:
    """A device, a pipe, or such as /dev/stdout, wherever that leads."""
    return path.exists() and (not path.is_file() or path.parent in DESCRIPTORS)


def _is_of_kind(path: Path, suffix: str) -> bool:
    with path.open("rb") as file:
        start = file.read(1024)
    fits = start.lstrip().startswith(STARTS[suffix]) if suffix in STARTS else b"\0" not in start
    return fits and path.suffix.lower() in (suffix, ".txt", "")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, BrokenPipeError) or not error.strerror:
            raise
        raise BenchError(
            f"Can't write {path}: {error.strerror}. Make room there, or name another file."
        ) from error
