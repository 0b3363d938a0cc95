"""An answer without what the transcript adds to it."""

import re

TITLES = "president|prime minister|chancellor|secretary|premier|chairman|king"
NAME = r"[A-ZÀ-Þ][\w'\u2019-]*"
SPEAKER = re.compile(
    # Such as "THE PRESIDENT.", "PRESIDENT:" or "President Peña Nieto.", as a sentence of its own.
    r"(?:^|(?<=[.?!\]\u2014])|(?<=--))(?<!\bMr\.)(?<!\bMR\.) ?"
    rf"(?=[A-Z])(?i:(?:the )?(?:vice )?(?:{TITLES}))(?: {NAME}){{0,2}}(?<! [A-Z])[.:](?= \S)"
)


def spoken(answer: str) -> str:
    """Without speaker tags, which only test answers start with, and with plain spaces."""
    return SPEAKER.sub("", " ".join(answer.split())).strip()
