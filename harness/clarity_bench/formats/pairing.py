"""Pair each question of a transcript with its answer."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.formats.questions import ends_in_question, is_courtesy, without_notes
from clarity_bench.formats.transcripts import Turn

ASKING_SHARE = 0.15
"""A turn with this share of its words in questions asks, whatever it ends in."""
INTERJECTION_WORDS = 8
SECOND_ANSWER_WORDS = 25
"""After one speaker has answered, what another says is an answer too if it is this long."""

_ASKER = re.compile(
    r"(?i)(?:the )?(?:q|question(?:er)?|reporter|journalist|interviewer|host)\W*\d*"
)
_ANSWERER = re.compile(r"(?i)a|answer|the witness")
_BYSTANDER = re.compile(
    r"(?i)(?:the )?(?:moderator|operator|audience.*|interpreter|aide|staff|.*hon\. members?)"
)
_PROCEDURE = re.compile(
    r"(?i)object(?:ion(?:[.,;!]|$)|(?:ion)? to (?:the )?form)|order[.!]"
    r"|(?:sorry, |please )*(?:(?:can|could) you )?speak up\b"
)
_CALLS_ON_NEXT = re.compile(r"(?i)(?:^|[.,] )(?:go ahead|next question|you're next)\b")
_ASSENT = re.compile(
    r"(?i)\b(?:thank.*|m+-?h+m+|uh-huh|ah|oh|wow|i see|no|well|good|great|indeed|got it|fair enough"
    r"|(?:that )?makes sense|(?:that.s )?(?:helpful|interesting|true|right|fair))\b"
)
_DASHES = "—\u2013…- "
_CUT_OFF = re.compile(r"(?:[—\u2013…-]|\.\.\.)\s*$")
_RESUMED = re.compile(r"[—\u2013…a-z-]|\.\.\.")
_GOES_ON = re.compile(rf"{_RESUMED.pattern}|(?:And|But|Let me finish)\b")


@dataclass
class Exchange:
    question: Turn
    answer: Turn | None = None


def pair(turns: Sequence[Turn], speakers: Collection[str] = ()) -> list[Exchange]:
    """The exchanges in order. With `speakers`, only those that these answer."""
    names = list(dict.fromkeys(turn.speaker for turn in turns))
    named = {_find_speaker(speaker, names) for speaker in speakers}
    if len(names) == 1:
        raise BenchError(
            f"Only {names[0]!r} has a speaker tag. Start each question and each answer on a line "
            "of its own, with a tag such as 'Q:' or 'A:'."
        )
    turns = [turn for turn in turns if not _is_procedure(turn)]
    respondents = _respondents(turns, named) | set(filter(_ANSWERER.fullmatch, names))
    exchanges: list[Exchange] = []
    for _, event in groupby(turns, lambda turn: turn.event):
        exchanges += filter(_is_real, _Pairing(respondents).pair(list(event)))
    if named:
        exchanges = [each for each in exchanges if each.answer and each.answer.speaker in named]
    if not any(each.answer for each in exchanges):
        problem = "No question gets an answer from them" if named else "It is unclear who answers"
        raise BenchError(f"{problem}. Give --speaker one of: {', '.join(names[:20])}.")
    return exchanges


def _find_speaker(wanted: str, names: Sequence[str]) -> str:
    def words(name: str) -> set[str]:
        return set(re.findall(r"\w+", name.casefold())) - {"the"}

    found = [name for name in names if words(name) == words(wanted)]
    found = found or [name for name in names if words(name) >= words(wanted)]
    if len(found) > 1:
        raise BenchError(f"--speaker {wanted!r} fits {' and '.join(found)}. Give a whole name.")
    if not found:
        raise unknown("speaker", wanted, names)
    return found[0]


def _respondents(turns: Sequence[Turn], named: set[str]) -> set[str]:
    """Those who reply more often than they ask, or reply to one who is tagged as asking."""
    asked: Counter[str] = Counter()
    replied: Counter[str] = Counter()
    found, asker = set(named), None
    for turn in turns:
        if _BYSTANDER.fullmatch(turn.speaker) and not turn.questions:
            continue
        if asker and asker != turn.speaker and not _has_other_role(turn.speaker):
            replied[turn.speaker] += 1
            if _ASKER.fullmatch(asker):
                found.add(turn.speaker)
        asker = turn.speaker if turn.speaker not in named and _asks(turn, bool(asker)) else None
        asked[turn.speaker] += bool(asker)
    found = {name for name in found if name in named or replied[name] >= asked[name] / 2}
    return found | {name for name in replied if replied[name] > asked[name]}


def _asks(turn: Turn, is_reply: bool) -> bool:
    """A question in the middle of a reply is a rhetorical one."""
    if not turn.questions or _ASKER.fullmatch(turn.speaker):
        return bool(turn.questions)
    share = sum(map(_words, turn.questions)) / max(1, _words(turn.text))
    return ends_in_question(turn.text) or (share > ASKING_SHARE and not is_reply)


def _has_other_role(speaker: str) -> bool:
    return bool(_ASKER.fullmatch(speaker) or _BYSTANDER.fullmatch(speaker))


def _is_procedure(turn: Turn) -> bool:
    return bool(_PROCEDURE.match(turn.text)) and _words(turn.text) < SECOND_ANSWER_WORDS


class _Pairing:
    """Takes the turns of one interview in order."""

    def __init__(self, respondents: set[str]) -> None:
        self.respondents = respondents
        self.exchanges: list[Exchange] = []
        self.current: Exchange | None = None
        self.fragment: Turn | None = None
        """The last prompt, if it was cut off before it asked anything."""

    def pair(self, turns: Sequence[Turn]) -> list[Exchange]:
        for turn, following in zip_longest(turns, turns[1:]):
            if turn.speaker in self.respondents:
                self.add_reply(turn)
            else:
                self.add_prompt(turn, following)
        return self.exchanges

    def add_prompt(self, turn: Turn, following: Turn | None) -> None:
        """A turn by one who doesn't answer: a question, the rest of one, or an interjection."""
        current, fragment, self.fragment = self.current, self.fragment, None
        if fragment and fragment.speaker == turn.speaker and _RESUMED.match(turn.text):
            turn = _joined(fragment, turn)
        if current and current.question.speaker == turn.speaker and _is_unfinished(current):
            current.question, current.answer = _joined(current.question, turn), None
        elif turn.questions or self._is_challenge(turn, following):
            self._start(Exchange(turn))
        else:
            self.fragment = turn if _CUT_OFF.search(turn.text) else None
            is_aside = current and _is_interjection(turn, current)
            if not is_aside or self._gets_new_answer(turn, following):
                self.current = None

    def add_reply(self, turn: Turn) -> None:
        current = self.current
        if current is None:
            return
        if current.answer is None:
            current.answer = turn
        elif _words(turn.text) <= INTERJECTION_WORDS and _CALLS_ON_NEXT.search(turn.text):
            self.current = None
        elif current.answer.speaker == turn.speaker:
            current.answer = _joined(current.answer, turn)
        elif _words(turn.text) >= SECOND_ANSWER_WORDS or _hands_over(current.answer):
            self._start(Exchange(current.question, turn))

    def _start(self, exchange: Exchange) -> None:
        self.exchanges.append(exchange)
        self.current = exchange

    def _is_challenge(self, turn: Turn, following: Turn | None) -> bool:
        """A statement that calls for an answer, such as "But your own report says otherwise."."""
        is_follow_up = bool(self.exchanges) and self.exchanges[-1].question.speaker == turn.speaker
        is_by_asker = is_follow_up or bool(_ASKER.fullmatch(turn.speaker))
        is_long = _words(turn.text) > INTERJECTION_WORDS and not is_courtesy(turn.text)
        return is_by_asker and (is_long or self._gets_new_answer(turn, following))

    def _gets_new_answer(self, turn: Turn, following: Turn | None) -> bool:
        """Whether it says more than "Right", after a whole answer, and the next starts afresh."""
        answer = self.current.answer if self.current else None
        if answer is None or following is None or following.speaker not in self.respondents:
            return False
        if _CUT_OFF.search(answer.text) or _CUT_OFF.search(turn.text):
            return False
        has_matter = _words(turn.text) > 1 and not is_courtesy(_ASSENT.sub("", turn.text))
        return has_matter and not _GOES_ON.match(following.text)


def _hands_over(answer: Turn) -> bool:
    """Such as "Eva, will you take that?"."""
    return _words(answer.text) <= INTERJECTION_WORDS and ends_in_question(answer.text)


def _is_unfinished(exchange: Exchange) -> bool:
    """Whether the asker has had no more than "Go ahead", or was cut off by a few words."""
    question, answer = exchange.question, exchange.answer
    if answer is None:
        return True
    if _CUT_OFF.search(question.text):
        return _words(answer.text) <= INTERJECTION_WORDS
    return not question.questions and is_courtesy(answer.text)


def _is_interjection(turn: Turn, exchange: Exchange) -> bool:
    """Whether the answer can go on after it. Thanks end it, and so does an unheard question."""
    if exchange.answer is None:
        return _words(turn.text) < SECOND_ANSWER_WORDS
    if _CUT_OFF.search(exchange.answer.text):
        return True
    ends_it = re.search(r"(?i)thank|\?", turn.text) or _BYSTANDER.fullmatch(turn.speaker)
    return 0 < _words(turn.text) <= INTERJECTION_WORDS and not ends_it


def _is_real(exchange: Exchange) -> bool:
    """Not a greeting, a farewell or a chair's "Who is next?"."""
    question, answer = exchange.question, exchange.answer
    if answer is None:
        return bool(question.questions) and not _BYSTANDER.fullmatch(question.speaker)
    is_thanks = re.match(r"(?i)thank|(?:good|glad|great|nice) to be|my pleasure", answer.text)
    return bool(question.questions) or not (is_thanks and _words(answer.text) <= INTERJECTION_WORDS)


def _words(text: str) -> int:
    return len(re.findall(r"\w[\w'\u2019]*", without_notes(text)))


def _joined(first: Turn, second: Turn) -> Turn:
    """Without the dashes that mark where one broke off and the other went on."""
    start, end = _CUT_OFF.sub("", first.text).rstrip(_DASHES), second.text.lstrip(_DASHES + ".")
    return replace(first, text=f"{start} {end}".strip())
