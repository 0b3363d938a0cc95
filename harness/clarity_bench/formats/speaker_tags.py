"""Which lines of a transcript start a turn, and whose."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from clarity_bench.formats.questions import ends_in_question

TIME = r"[\[(]?\d{1,2}(?::\d\d?){1,2}(?:[.,]\d+)?[\])]?"
TITLE = (
    r"(?:President|Minister|Chancellor|Secretary|Senator|Governor|Mayor|Ambassador|General|King"
    r"|Queen|Chair\w*|Moderator|Reporter|Representative|Congress\w+|Judge|Justice|Admiral|Colonel"
    r"|Director|Administrator|Commissioner|Professor|Witness|Mr\.|Mrs\.|Ms\.|Dr\.)"
)
SENTENCE_IS_OVER = re.compile(r"(?:[.?!…—\])]|--)[\"'\u201d\u2019*_]*$")
FOOTER = re.compile(r"ENDS?\b(?: \d.*)?|(?:NOTE:|Note: The|Transcribed by) .*")
HEADING_WORDS = 8

_WORD = r"(?:[^\W\d_a-z][\w.'\u2019-]*|#?\d{1,3}|of|the|for|and|de|da|del|van|von|der|al-\w+|bin)"
_NAME = rf"(?![a-z\d]){_WORD}(?: {_WORD}){{0,6}}?"
_ROLE = rf"(?:(?:,| (?:--?|[\u2013—])) {_WORD}(?:,? {_WORD}){{0,7}}){{0,2}}"
_REMARKS = r"(?: ?\([^()]*\)| ?\[[^\]]*\])*"
_DASH = r"(?:--?|[\u2013—])"
_PAPER_NUMBER = r"Q?\d+\. \[\d+\] |Q\d+ (?=[A-Z][^:?.]{1,40}:)"
"""That of a question in Hansard, before the member's name."""
_START = rf"(?:>+ ?|- |{_PAPER_NUMBER})?(?:{TIME}(?: ?(?:-->|{_DASH}) ?{TIME})? (?:- )?)?[*_]*"
_LETTER_TAG = re.compile(
    rf"(?!{_PAPER_NUMBER})(?:#+ |\d+[.)] )?{_START}"
    r"(?P<name>Q(?= (?!and |&))|(?:[QA]|(?i:question|answer))"
    rf"(?= ?\d*(?: ?\([^()]*\))?[*_]*(?:[.:)](?![A-Z]\.)| {_DASH} )))"
    rf"(?: ?\d+(?=[*_]*[.:)]| \(| {_DASH} ))?(?: ?\([^()]*\))?[*_]*(?:[.:)]| {_DASH}(?= ))?[*_]* ?"
)
_COLON_TAG = re.compile(
    rf"{_START}\[?(?P<name>[a-z]+(?=:)|{_NAME})\]?{_ROLE}{_REMARKS}"
    rf"(?:[*_]* ?:(?!(?<=\d:)\d|//)[*_]* ?(?:{TIME} ?)?| {TIME}:?$)"
)
_STOP_TAG = re.compile(
    rf"{_START}(?P<name>(?:The )?(?:(?:Vice|Prime|Foreign|Press|Deputy|Attorney|Chief) )?"
    rf"(?i:{TITLE})(?: {_WORD}){{0,3}}?|[A-Z][A-Z'\u2019-]+(?: [A-Z][A-Z'\u2019-]+){{1,3}})"
    r"(?: ?\[[^\]]*\])?\.[*_]* "
)
_BARE_TAG = re.compile(rf"{_START}(?P<name>{_NAME})(?<!\.){_REMARKS}[*_]*(?: {_DASH} |$)")
_NO_SPEAKER = re.compile(
    r"(?i)(?:number )?(?:one|two|three)|(?:first|second|third)(?:ly)?|finally|look|bottom line|note"
)

Form = Literal["colon", "letter", "stop", "bare"]
_FORMS: dict[Form, re.Pattern[str]] = {
    "stop": _STOP_TAG,
    "letter": _LETTER_TAG,
    "colon": _COLON_TAG,
    "bare": _BARE_TAG,
}


class Tag(NamedTuple):
    name: str
    rest: str
    """What follows it on its line."""
    form: Form


def find_tags(lines: Sequence[str]) -> dict[int, Tag]:
    """By line. A wrapped line or a list can start like a tag, so a doubtful one needs support."""
    found = _in_the_usual_forms({n: tag for n, line in enumerate(lines) if (tag := _tag(line))})
    counts = Counter(tag.name.casefold() for tag in found.values())
    regulars = [tag.name for tag in found.values() if counts[tag.name.casefold()] > 1]
    uses_capitals = all(map(str.isupper, regulars)) and any(len(name) > 1 for name in regulars)
    tags: dict[int, Tag] = {}
    for (place, tag), end in zip(found.items(), [*list(found)[1:], len(lines)], strict=False):
        before = lines[place - 1] if tags else ""
        is_wrapped = len(before.split()) > HEADING_WORDS and not SENTENCE_IS_OVER.search(before)
        is_regular = counts[tag.name.casefold()] > 1
        if tag.form == "stop":
            is_tag = not is_wrapped
        elif is_regular:
            is_tag = not (is_wrapped and tag.name.islower())
        elif tag.name.isupper():
            is_tag = not is_wrapped or place - 1 in tags
        elif is_wrapped or tag.name.islower():
            is_tag = False
        elif uses_capitals or tag.form == "bare":
            last = next(reversed(tags), place)
            is_tag = _takes_part(lines[last:place], [tag.rest, *lines[place + 1 : end]])
        else:
            is_tag = True
        if is_tag:
            tags[place] = tag
    return tags


def _in_the_usual_forms(found: dict[int, Tag]) -> dict[int, Tag]:
    """A name before a stop, a dash or a line's end is a tag only if the file's tags are such."""
    counts = Counter(tag.name.casefold() for tag in found.values())
    forms = Counter(tag.form for tag in found.values())
    regulars = Counter(tag.form for tag in found.values() if counts[tag.name.casefold()] > 1)
    has_questions = any(tag.form == "letter" and tag.name[0] in "Qq" for tag in found.values())
    is_used: dict[Form, bool] = {
        "colon": True,
        "letter": has_questions or regulars["letter"] > forms.total() / 3,  # "A." may start a list
        "stop": forms["stop"] > regulars["colon"],
        "bare": regulars["bare"] > forms.total() - forms["bare"],
    }
    return {place: tag for place, tag in found.items() if is_used[tag.form]}


def _takes_part(before: Sequence[str], own: Sequence[str]) -> bool:
    """Whether these lines ask a question, or follow one."""
    return any(own) and any(ends_in_question(" ".join(lines)) for lines in (before, own))


def _tag(line: str) -> Tag | None:
    if FOOTER.fullmatch(line):
        return None
    for form, pattern in _FORMS.items():
        if match := pattern.match(line):
            if _NO_SPEAKER.fullmatch(match["name"]):
                return None
            return Tag(match["name"], line[match.end() :], form)
    return None
