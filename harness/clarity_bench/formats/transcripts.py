"""Who said what, from plain text with speaker tags or from the rows of a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from clarity_bench.formats.questions import questions_in, without_notes

_TIME = r"[\[(]?\d{1,2}(?::\d\d){1,2}(?:[.,]\d+)?[\])]?"
_WORD = r"(?:[^\W\d_a-z][\w.'\u2019-]*|#?\d{1,3}|of|the|for|and|de|da|del|van|von|der|al-\w+|bin)"
_TITLE = (
    r"(?:President|Minister|Chancellor|Secretary|Senator|Governor|Mayor|Ambassador|General|King"
    r"|Queen|Chair\w*|Moderator|Reporter|Mr\.|Mrs\.|Ms\.|Dr\.)"
)
_START = rf"(?:>+ ?|- )?(?:{_TIME} (?:- )?)?[*_]*"
_LETTER_TAG = re.compile(
    rf"{_START}(?P<name>Q(?= (?!and |&))|[QA](?=\d*(?: ?\([^()]*\))?[*_]*[.:](?![A-Z]\.)))"
    r"\d*(?: ?\([^()]*\))?[*_]*[.:]?[*_]* ?"
)
_COLON_TAG = re.compile(
    rf"{_START}(?P<name>[a-z]+(?=:)|(?![a-z\d]){_WORD}(?: {_WORD}){{0,6}}?)"
    rf"(?:, {_WORD}(?:,? {_WORD}){{0,7}})?"
    rf"(?: ?\([^()]*\)| ?\[[^\]]*\])*(?:[*_]* ?:(?!\d|//)[*_]* ?(?:{_TIME} ?)?| {_TIME}:?$)"
)
_STOP_TAG = re.compile(
    rf"{_START}(?P<name>(?:The )?(?:(?:Vice|Prime|Foreign|Press|Deputy|Attorney) )?(?i:{_TITLE})"
    rf"(?: {_WORD}){{0,3}}?|THE(?: [A-Z]+){{1,3}})(?: ?\[[^\]]*\])?\.[*_]* "
)
_NO_SPEAKER = re.compile(
    r"(?i)(?:number )?(?:one|two|three)|(?:first|second|third)(?:ly)?|finally|look|bottom line"
)
_ASIDE = re.compile(
    rf"\[[^\]]*\]\.?|\([^()]*\)\.?|{_TIME}(?: --> .*)?|[\W_]+|(?:Page )?\d+(?: of \d+)?"
)
"""A line that nobody spoke: a note, a time, a rule or a page number."""
_FOOTER = re.compile(r"ENDS?\b(?: \d.*)?|(?:NOTE|Note): .*")
_SENTENCE_IS_OVER = re.compile(r"(?:[.?!…—\])]|--)[\"'\u201d\u2019]*$")
HEADING_WORDS = 8


@dataclass(frozen=True)
class Turn:
    speaker: str
    text: str
    line: int
    """Where it starts: a line of the text, or a row of the sheet."""
    cells: Mapping[str, str] = field(default_factory=dict)
    """A sheet's other columns."""

    @cached_property
    def questions(self) -> list[str]:
        return questions_in(self.text)


class _Tag(NamedTuple):
    name: str
    rest: str
    ends_in_stop: bool


def turns_of_text(text: str) -> list[Turn]:
    """What comes before the first tag is a header, and is left out like notes and headings."""
    lines = [" ".join(line.split()) for line in text.splitlines()]
    tags = _tags(lines)
    turns = []
    for start, end in zip(tags, [*list(tags)[1:], len(lines)], strict=False):
        spoken = _spoken([tags[start].rest, *lines[start + 1 : end]])
        turns.append(Turn(tags[start].name, spoken, start + 1))
    return turns_of_rows(turns)


def turns_of_rows(rows: Iterable[Turn]) -> list[Turn]:
    """A row without a speaker, or with the one before, goes on with that turn."""
    turns: list[Turn] = []
    for row in rows:
        speaker, text = " ".join(row.speaker.split()).rstrip(":."), " ".join(row.text.split())
        if turns and speaker in ("", turns[-1].speaker) and row.cells == turns[-1].cells:
            turns[-1] = replace(turns[-1], text=f"{turns[-1].text} {text}".strip())
        elif text and (speaker or turns):
            turns.append(replace(row, speaker=speaker or turns[-1].speaker, text=text))
    return _with_one_name_each(turns)


def _tags(lines: list[str]) -> dict[int, _Tag]:
    """By line. A wrapped line or a list can start like a tag, so a doubtful one must recur."""
    found = {place: tag for place, line in enumerate(lines) if (tag := _tag(line))}
    counts = Counter(tag.name.casefold() for tag in found.values())
    named = [tag for tag in found.values() if len(tag.name) > 1]
    regulars = [t.name for t in named if counts[t.name.casefold()] > 1 and not t.ends_in_stop]
    uses_stops = sum(tag.ends_in_stop for tag in named) > len(regulars)
    uses_capitals = bool(regulars) and all(map(str.isupper, regulars))
    tags: dict[int, _Tag] = {}
    for place, tag in found.items():
        before = lines[place - 1] if tags else ""
        is_wrapped = len(before.split()) > HEADING_WORDS and not _SENTENCE_IS_OVER.search(before)
        if tag.ends_in_stop:
            is_tag = uses_stops and not is_wrapped
        elif counts[tag.name.casefold()] > 1:
            is_tag = not (is_wrapped and tag.name.islower())
        elif tag.name.isupper():
            is_tag = not is_wrapped or place - 1 in tags
        else:
            is_tag = not (is_wrapped or uses_capitals or tag.name.islower())
        if is_tag:
            tags[place] = tag
    return tags


def _tag(line: str) -> _Tag | None:
    if _FOOTER.fullmatch(line):
        return None
    matches = [m for form in (_LETTER_TAG, _STOP_TAG, _COLON_TAG) if (m := form.match(line))]
    if not matches or _NO_SPEAKER.fullmatch(matches[0]["name"]):
        return None
    return _Tag(matches[0]["name"], line[matches[0].end() :], matches[0].re is _STOP_TAG)


def _spoken(lines: list[str]) -> str:
    kept = lines[:1]
    for line in filter(None, lines[1:]):
        if _FOOTER.fullmatch(line):
            break
        if not _ASIDE.fullmatch(line):
            kept.append(line)
    if len(kept) > 1 and _SENTENCE_IS_OVER.search(kept[-2]) and _is_heading(kept[-1]):
        kept.pop()
    return " ".join(kept).strip()


def _is_heading(line: str) -> bool:
    words = without_notes(line).split()
    is_titled = sum(word[0].isupper() for word in words) > len(words) / 2
    return is_titled and len(words) <= HEADING_WORDS and not _SENTENCE_IS_OVER.search(line)


def _with_one_name_each(turns: list[Turn]) -> list[Turn]:
    """Letter case doesn't part two speakers, and a surname stands for the one name that has it."""
    names: dict[str, str] = {}
    for turn in turns:
        names.setdefault(turn.speaker.casefold(), turn.speaker)
    fuller: dict[str, list[str]] = {}
    for name in names.values():
        if " " in name:
            fuller.setdefault(name.casefold().split()[-1], []).append(name)
    names |= {last: each[0] for last, each in fuller.items() if len(each) == 1 and len(last) > 1}
    return [replace(turn, speaker=names[turn.speaker.casefold()]) for turn in turns]
