"""Who said what, from plain text with speaker tags or from the rows of a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise

from clarity_bench.formats.questions import is_unpunctuated_question, questions_in, without_notes
from clarity_bench.formats.speaker_tags import (
    FOOTER,
    HEADING_WORDS,
    SENTENCE_IS_OVER,
    TIME,
    TITLE,
    find_tags,
)

_ASIDE = re.compile(
    rf"\[[^\]]*\]\.?|\([^()]*\)\.?|{TIME}(?: --> .*)?|[\W_]+|(?:Page )?\d+(?: of \d+)?|#+ .*"
)
"""A line that nobody spoke: a note, a time, a rule, a page number or a heading in Markdown."""
_CLIP = re.compile(r"(?i)[(\[](BEGIN|END) (?:VIDEO|AUDIO)[ A-Z]*[)\]]")
_LINE_NUMBER = re.compile(r"(\d{1,2})(?:\s+|$)")
_VOICE = re.compile(r"^<v(?:\.\S+)? ([^<>]+)>")
_NAME_AND_TAB = re.compile(r"^([^\W\d][\w '-]{0,40})\t")
_TAG_WITHIN = re.compile(
    r"(?:(?<=[a-z]\.)|(?<=[?!\])])) (?=(Q\. |(?:[QA]|[A-Z]{2,}\.?(?: [A-Z]+){0,3}): ))"
)
_EVENT = re.compile(
    r"(?i)(?:\w+[ _-])?(?:date|event|file|title|interview|conference|briefing|doc|document|session"
    r"|meeting|hearing|episode|source|url)(?:[ _-]?(?:id|name))?"
)
"""The name of a column that tells one interview from the next."""
PAGES = 3
"""A line that stands so often beside a page number is the page's header."""


@dataclass(frozen=True)
class Turn:
    speaker: str
    text: str
    line: int
    """Where it starts: a line of the text, or a row of the sheet."""
    cells: Mapping[str, str] = field(default_factory=dict)
    """A sheet's other columns."""
    event: int = 0
    """Which interview it is from, in a file of several."""

    @cached_property
    def questions(self) -> list[str]:
        return [self.text] if is_unpunctuated_question(self.text) else questions_in(self.text)


def turns_of_text(text: str) -> list[Turn]:
    """What comes before the first tag is a header, and is left out like notes and headings."""
    numbered = list(_with_a_tag_a_line(list(_cleaned(text.splitlines()))))
    lines = [line for _, line in numbered]
    tags, turns, event = find_tags(lines), [], 0
    for start, end in pairwise([*tags, len(lines)]):
        own = [tags[start].rest, *lines[start + 1 : end]]
        turns.append(Turn(tags[start].name, _spoken(own), numbered[start][0], event=event))
        event += any(map(FOOTER.fullmatch, own[1:]))
    return _merged(turns)


def turns_of_rows(rows: Iterable[Turn]) -> list[Turn]:
    """A new interview starts where a column such as `date` or `file` changes."""
    turns = list(rows)
    columns = [name for name in (turns[0].cells if turns else ()) if _EVENT.fullmatch(name.strip())]
    starts: set[int] = set()
    for name in columns:
        filled = [(n, turn.cells[name]) for n, turn in enumerate(turns) if turn.cells[name].strip()]
        changes = [place for (_, last), (place, value) in pairwise(filled) if value != last]
        if len(changes) < len(turns) / 2:  # or else it is the time of each row
            starts.update(changes)
    event = 0
    for place, turn in enumerate(turns):
        event += place in starts
        turns[place] = replace(turn, event=event)
    return _merged(turns)


def _merged(rows: Iterable[Turn]) -> list[Turn]:
    """A row without a speaker, or with the one before, goes on with that turn."""
    named, speaker = [], ""
    for row in rows:
        speaker = " ".join(row.speaker.split()).rstrip(":.") or speaker
        if speaker and (text := " ".join(row.text.split())):
            named.append(replace(row, speaker=speaker, text=text))
    runs = groupby(_with_one_name_each(named), lambda turn: (turn.speaker, turn.event))
    parts = (list(run) for _, run in runs)
    return [replace(each[0], text=" ".join(turn.text for turn in each)) for each in parts]


def _cleaned(raw: Sequence[str]) -> Iterator[str]:
    """Line for line, less what captions, broadcasts and court reporters add."""
    lines = _without_page_headers(_without_line_numbers([line.strip() for line in raw]))
    last_clip_mark = max((n for n, line in enumerate(lines) if _CLIP.fullmatch(line)), default=0)
    is_clip = False
    for place, (line, following) in enumerate(pairwise([*lines, ""])):
        if mark := _CLIP.fullmatch(line):
            is_clip = mark[1].upper() == "BEGIN" and place < last_clip_mark
        is_cue_id = "-->" in following and " " not in line and not (place and lines[place - 1])
        tagged = _NAME_AND_TAB.sub(r"\1: ", _VOICE.sub(r"\1: ", line).removesuffix("</v>"))
        yield "" if is_clip or is_cue_id else " ".join(tagged.split())


def _with_a_tag_a_line(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each with its number. A line is cut before `Q:` or a name in capitals, if that recurs."""
    counts = Counter(tag for line in lines for tag in _TAG_WITHIN.findall(f"? {line}"))
    for number, line in enumerate(lines, 1):
        cuts = [match.end() for match in _TAG_WITHIN.finditer(line) if counts[match[1]] > 1]
        for start, end in pairwise([0, *cuts, len(line)]):
            yield number, line[start:end].strip()


def _without_line_numbers(lines: list[str]) -> list[str]:
    numbers = [int(match[1]) for line in lines if (match := _LINE_NUMBER.match(line))]
    counted = sum(second == first + 1 for first, second in pairwise(numbers))
    if counted <= sum(map(bool, lines)) / 2:
        return lines
    return [line[match.end() :] if (match := _LINE_NUMBER.match(line)) else line for line in lines]


def _without_page_headers(lines: list[str]) -> list[str]:
    filled = list(filter(None, lines))
    places = [n for n, line in enumerate(filled) if re.fullmatch(r"Page \d+.*|\d+ of \d+", line)]
    beside = Counter(line for n in places for line in filled[max(0, n - 1) : n + 2])
    headers = {
        line
        for line, count in beside.items()
        if count >= PAGES and not SENTENCE_IS_OVER.search(line) and not line.endswith(":")
    }
    return ["" if line in headers else line for line in lines]


def _spoken(lines: list[str]) -> str:
    kept = lines[:1]
    for line in filter(None, lines[1:]):
        if FOOTER.fullmatch(line):
            break
        if not _ASIDE.fullmatch(line):
            kept.append(line)
    if len(kept) > 1 and SENTENCE_IS_OVER.search(kept[-2]) and _is_heading(kept[-1]):
        kept.pop()
    return " ".join(kept).strip(" *")


def _is_heading(line: str) -> bool:
    words = without_notes(line).split()
    is_titled = sum(word[0].isupper() for word in words) > len(words) / 2
    return is_titled and len(words) <= HEADING_WORDS and not SENTENCE_IS_OVER.search(line)


def _with_one_name_each(turns: list[Turn]) -> list[Turn]:
    """Case and stops don't part two speakers, and a name stands for the one that ends in it."""
    words = {
        turn.speaker: tuple(turn.speaker.casefold().replace(".", " ").split()) for turn in turns
    }
    names: dict[tuple[str, ...], str] = {}
    fuller: dict[tuple[str, ...], set[tuple[str, ...]]] = {}
    for name, own in words.items():
        names.setdefault(own, name)
        for start in range(1, len(own)):
            # The President isn't the Vice President.
            if not re.fullmatch(rf"(?i){TITLE}|\d+|.", own[-1]):
                fuller.setdefault(own[start:], set()).add(own)
    for own, longer in fuller.items():
        if own in names and len(longer) == 1:
            names[own] = names[longer.pop()]
    return [replace(turn, speaker=names[words[turn.speaker]]) for turn in turns]
