"""Zips: that of a submission, and the one that a workbook is."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.formats import limits

MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
SUBMISSION = "prediction"
"""The name of the one file in a submission."""


@contextmanager
def open_zip(path: Path, name: str) -> Iterator[ZipFile]:
    """The sizes that a zip states can be trusted, since `zipfile` reads no further."""
    with path.open("rb") as file:
        blocks = iter(partial(file.read, 2**20), b"")
        limits.MEMBERS.check(sum(block.count(b"PK\x01\x02") for block in blocks), name)
    try:
        with ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            limits.BYTES.check(unpacked, f"{name}, unpacked")
            if unpacked > limits.SMALL_BYTES:
                limits.PACKING.check(unpacked // path.stat().st_size, f"{name}, unpacked")
            yield archive
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise BenchError(f"Can't unpack {name}: {first_line(error)}. Save it again.") from error


def is_workbook(archive: ZipFile, name: str) -> bool:
    members = set(archive.namelist())
    if "xl/workbook.xml" in members:
        for member in members:
            if member.startswith("xl/worksheets/"):
                _check_rows(archive, member, name)
        return True
    if members & {"[Content_Types].xml", "mimetype", "Index/Document.iwa"}:
        raise BenchError(
            f"{name} is an office document of a kind that can't be read. Save a sheet as .xlsx or "
            "CSV, and a transcript as plain text."
        )
    return False


def _check_rows(archive: ZipFile, sheet: str, name: str) -> None:
    """A row is parsed as a whole, before its cells can be counted."""
    tags = 0
    with archive.open(sheet) as file:
        while block := file.read(2**16):
            _, row_end, rest = block.rpartition(b"row>")
            tags = rest.count(b"<") + (0 if row_end else tags)
            limits.ROW_TAGS.check(tags, name)


def extract_only_member(archive: ZipFile, name: str, target: Path) -> str:
    """Gives the member's name."""
    members = [each for each in archive.infolist() if not _is_clutter(each)]
    official = [each for each in members if PurePosixPath(each.filename).name == SUBMISSION]
    if len(official or members) != 1:
        listed = ", ".join(each.filename for each in members[:8]) or "nothing"
        raise BenchError(f"{name} must hold one file, and holds {listed}.")
    (member,) = official or members
    with archive.open(member) as packed, target.open("wb") as file:
        shutil.copyfileobj(packed, file)
    return member.filename


def _is_clutter(member: ZipInfo) -> bool:
    """A folder, or what macOS and Windows add to an archive."""
    parts = PurePosixPath(member.filename.replace("\\", "/")).parts
    added = ("__MACOSX", "Thumbs.db", "desktop.ini")
    return member.is_dir() or any(part.startswith(".") or part in added for part in parts)
