"""Labels and column names as people type them."""

import re
import unicodedata

from clarity_bench.base.notices import printable

LONGEST = 500
"""A longer text is no name, so its rest isn't looked at."""
_MARKS = re.compile(
    r"""[\s_/'"*\u2018\u2019\u201c\u201d\u200b\ufeff]|(?<=\w)[-\u2010-\u2015]|\.\s*$"""
)


def normalise_name(text: str) -> str:
    """The name less its case, its spaces and the marks between its words."""
    return _MARKS.sub(
        "", printable(unicodedata.normalize("NFKC", text.strip()[:LONGEST])).casefold()
    )
