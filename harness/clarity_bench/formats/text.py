"""Bytes as text, in UTF-8, UTF-16 or Windows-1252."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from clarity_bench.base.errors import BenchError
from clarity_bench.base.notices import say
from clarity_bench.formats import limits

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
BLOCK = 2**18
FENCE = r"```\w*"
"""The line above and below what was copied from a chat or a README."""


def encoding_of(path: Path, name: str) -> str:
    """Chardet is shown the first block that isn't ASCII, since only that tells them apart."""
    with path.open("rb") as file:
        blocks = iter(partial(file.read, BLOCK), b"")
        sample = next((block for block in blocks if not block.isascii()), b"") + file.read(BLOCK)
    if not sample:
        return "utf-8"
    import chardet

    found = chardet.detect(
        sample + b"\n\n",  # or an é at the file's very end would pass for half of a UTF-8 letter
        max_bytes=2 * BLOCK,
        include_encodings=ENCODINGS,
        compat_names=False,
    )
    if found["encoding"] is None:
        raise BenchError(f"{name} isn't text, a workbook or Parquet. Save it as CSV or .xlsx.")
    if found["encoding"] == "cp1252":  # any bytes pass for it, so the user should know
        say(f"{name} isn't UTF-8, so it is read as Windows-1252.")
    return found["encoding"]


@contextmanager
def decoding(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise BenchError(
            f"{name} isn't all in one of UTF-8, UTF-16 and Windows-1252. Save it as UTF-8."
        ) from error


def lines_of(file: TextIO, name: str) -> Iterator[str]:
    with decoding(name):
        for number, line in enumerate(iter(partial(file.readline, limits.LINE.most + 1), ""), 1):
            if len(line) > limits.LINE.most:
                raise limits.LINE.exceeded(name, number)
            yield line


def as_prose(text: str) -> str:
    """With composed accents and plain newlines, and without a terminal's colour codes or NULs."""
    text = re.sub(r"\x1b\[[\d;]*m|\x00", "", with_plain_newlines(text))
    return unicodedata.normalize("NFC", text)


def with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
