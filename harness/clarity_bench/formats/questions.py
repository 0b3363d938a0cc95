"""Split a journalist's turn into sub-questions, which is what the systems learned to judge."""

import re

NOTE = re.compile(r"\[[^\[\]]*\]|(?i:\((?:inaudible|laughter|laughs|applause|crosstalk)\.?\))")
"""A transcriber's remark, such as [Laughter]."""

_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "Sen", "Rep", "Gov", "Gen", "Jr", "vs", "[A-Z]")
_CLOSING = "\"'\u201d\u2019)"
_SENTENCE_END = re.compile(
    "[.!]"
    + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS)
    + rf"[{_CLOSING}]*(?=\s+\W{{0,2}}[A-Z]|[A-Z][a-z ])|\?+[{_CLOSING}]*+(?!,)"
)
_QUESTION = re.compile(
    rf"(?i)\?[{_CLOSING}]*$"
    r"|\bwonder(?:ing|ed)?,? (?:if|whether|what|how|why|when|where|who)\b"
    r"|\b(?:like|want|wanted) to (?:know|get your)\b|\bcurious (?:if|what|how|about)\b"
    r"|^(?:and |so |but |please )*(?:tell (?:us|me)|explain|describe|give us)\b"
    r"|(?:^|[,:] )(?:and |so |but )?(?:(?:what|how|why|when|where) )?"
    r"(?:do|did|will|would|are|were|have|can|could) you\b"
)
_UNPUNCTUATED = re.compile(
    r"(?i)(?:and |so |but )*(?:what|who|why|how|when|where|which|is|are|was|does|did|will|should)"
    r" [^.?!]*\w"
)
_COURTESY = re.compile(
    r"(?i)\b(?:(?:can|could|may|if) i(?: may| could| can)?|just|ask|have|get|follow|up|you|a|one"
    r"|two|more|another|quick|quickly|second|last|questions?|and|so|but|sir|madam|mr|ma'am"
    r"|president|prime|minister|please|right|okay|yes|yeah|sure|go ahead|of course|sorry"
    r"|excuse me|thank|thanks|all|very|much|(?:hear|see) me|good (?:morning|afternoon|evening))\b"
)
_ADDRESS = re.compile(
    r"^[A-Z][\w.-]*(?: [A-Z][\w.-]*){0,2},(?! ?\W*$)|,(?: [A-Z][\w-]*\.?){1,3}[.?!]$"
)
_SEQUEL = re.compile(r"(?i)or\b|(?:and,? )?(?:if (?:so|not)\b|why(?: or why)?(?: not)?\?)")
"""The start of a question that makes no sense without the one before."""


def sub_questions(turn: str) -> list[str]:
    """The things that a turn asks, in its own words. A turn that asks nothing stays whole."""
    found: list[str] = []
    for question in questions_in(turn):
        if found and _SEQUEL.match(question):
            found[-1] += f" {question}"
        else:
            found.append(question)
    return list(dict.fromkeys(found)) or [without_notes(turn)]


def questions_in(turn: str) -> list[str]:
    """The sentences that ask for something, with a question mark or without."""
    return [each for each in _sentences(turn) if _QUESTION.search(each) and not is_courtesy(each)]


def ends_in_question(turn: str) -> bool:
    """But for any thanks after it."""
    last = next((each for each in reversed(_sentences(turn)) if not is_courtesy(each)), "")
    return bool(_QUESTION.search(last)) or is_unpunctuated_question(turn)


def is_unpunctuated_question(turn: str) -> bool:
    """As speech recognition may write one."""
    return bool(_UNPUNCTUATED.fullmatch(turn)) and not is_courtesy(turn)


def _sentences(turn: str) -> list[str]:
    text = without_notes(turn)
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    return [text[a:b].strip(" —-") for a, b in zip([0, *ends], [*ends, None], strict=True)]


def is_courtesy(text: str) -> bool:
    """Whether it holds nothing but words like "Thank you, sir" and "May I follow up?"."""
    return not re.search(r"\w", _COURTESY.sub("", _ADDRESS.sub("", without_notes(text))))


def without_notes(text: str) -> str:
    return " ".join(NOTE.sub(" ", text).split())
