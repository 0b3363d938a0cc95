"""The text of a prediction file, which may be the one file in a zip."""

import io
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.formats.sheets import check_size, decode, read_bytes

MAX_MEMBERS = 10_000


def read_text(path: Path) -> tuple[str, str]:
    """The text, and its name for messages."""
    data, name = read_bytes(path), str(path)
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        try:
            data, name = _only_member(data, name)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise BenchError(f"Can't unpack {path}: {first_line(error)}. Zip it again.") from error
    return decode(data, name), name


def _only_member(data: bytes, name: str) -> tuple[bytes, str]:
    if data.count(b"PK\x01\x02") > MAX_MEMBERS:
        raise BenchError(f"{name} holds over {MAX_MEMBERS:,} files. Zip the predictions alone.")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "[Content_Types].xml" in archive.namelist():
            raise BenchError(f"{name} is an Office document. Save its sheet as CSV.")
        members = [each for each in archive.infolist() if not _is_clutter(each)]
        official = [each for each in members if PurePosixPath(each.filename).name == "prediction"]
        if len(official or members) != 1:
            listed = ", ".join(each.filename for each in members[:8]) or "nothing"
            raise BenchError(f"{name} must hold one prediction file, and holds {listed}.")
        (member,) = official or members
        name = f"{name} ({member.filename})"
        check_size(name, member.file_size)
        with archive.open(member) as file:
            return file.read(member.file_size), name


def _is_clutter(member: zipfile.ZipInfo) -> bool:
    """A folder, or what macOS and Windows add to an archive."""
    parts = PurePosixPath(member.filename.replace("\\", "/")).parts
    added = ("__MACOSX", "Thumbs.db", "desktop.ini")
    return member.is_dir() or any(part.startswith(".") or part in added for part in parts)
