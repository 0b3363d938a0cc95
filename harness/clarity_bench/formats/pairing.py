"""Pair each question of a transcript with its answer."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.formats.questions import is_courtesy, without_notes
from clarity_bench.formats.transcripts import Turn

ASKING_SHARE = 0.15
"""A speaker with this share of their words in questions is taken for one who asks."""
INTERJECTION_WORDS = 8
SECOND_ANSWER_WORDS = 25
"""After one speaker has answered, what another says is an answer too if it is this long."""

_ASKER = re.compile(
    r"(?i)(?:the )?(?:q|question(?:er)?|reporter|journalist|interviewer|host)\W*\d*"
)
_BYSTANDER = re.compile(r"(?i)(?:the )?(?:moderator|operator|audience.*|interpreter|aide|staff)")
_DASHES = "—\u2013…- "
_CUT_OFF = re.compile(r"(?:[—\u2013…-]|\.\.\.)\s*$")
_RESUMED = re.compile(r"[—\u2013…a-z-]|\.\.\.")


@dataclass
class Exchange:
    question: Turn
    answer: Turn | None = None


def pair(turns: Sequence[Turn], speakers: Collection[str] = ()) -> list[Exchange]:
    """The exchanges in order. With `speakers`, only those that these answer."""
    names = list(dict.fromkeys(turn.speaker for turn in turns))
    named = {_find_speaker(speaker, names) for speaker in speakers}
    respondents, pairing = _respondents(turns, named), _Pairing()
    for turn in turns:
        if turn.speaker in respondents:
            pairing.add_reply(turn)
        else:
            pairing.add_prompt(turn)
    exchanges = [each for each in pairing.exchanges if _is_real(each)]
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
    """Those who speak right after a question by someone who is there to ask."""
    spoken: Counter[str] = Counter()
    asked: Counter[str] = Counter()
    for turn in turns:
        spoken[turn.speaker] += _words(turn.text)
        asked[turn.speaker] += sum(map(_words, turn.questions))

    def replying_to(askers: set[str]) -> set[str]:
        after = {b.speaker for a, b in pairwise(turns) if a.speaker in askers and a.questions}
        return {name for name in after - askers if not _BYSTANDER.fullmatch(name)}

    tagged = set(filter(_ASKER.fullmatch, spoken)) - named
    certain = named | replying_to(tagged)
    inquisitive = {name for name in spoken if asked[name] > ASKING_SHARE * spoken[name]}
    return certain | replying_to((tagged | inquisitive) - certain)


class _Pairing:
    """Takes the turns in order."""

    def __init__(self) -> None:
        self.exchanges: list[Exchange] = []
        self.current: Exchange | None = None
        self.fragment: Turn | None = None
        """The last prompt, if it was cut off before it asked anything."""

    def add_prompt(self, turn: Turn) -> None:
        """A turn by one who doesn't answer: a question, the rest of one, or an interjection."""
        current, fragment, self.fragment = self.current, self.fragment, None
        if fragment and fragment.speaker == turn.speaker and _RESUMED.match(turn.text):
            turn = _joined(fragment, turn)
        if current and current.question.speaker == turn.speaker and _is_unfinished(current):
            current.question, current.answer = _joined(current.question, turn), None
        elif turn.questions or self._is_challenge(turn):
            self._start(Exchange(turn))
        else:
            self.fragment = turn if _CUT_OFF.search(turn.text) else None
            if current and not _is_interjection(turn, current):
                self.current = None

    def add_reply(self, turn: Turn) -> None:
        current = self.current
        if current is None:
            return
        if current.answer is None:
            current.answer = turn
        elif current.answer.speaker == turn.speaker:
            current.answer = _joined(current.answer, turn)
        elif _words(turn.text) >= SECOND_ANSWER_WORDS:
            self._start(Exchange(current.question, turn))

    def _start(self, exchange: Exchange) -> None:
        self.exchanges.append(exchange)
        self.current = exchange

    def _is_challenge(self, turn: Turn) -> bool:
        """A statement that calls for an answer, such as "But your own report says otherwise."."""
        is_follow_up = bool(self.exchanges) and self.exchanges[-1].question.speaker == turn.speaker
        is_by_asker = is_follow_up or bool(_ASKER.fullmatch(turn.speaker))
        is_long = _words(turn.text) > INTERJECTION_WORDS and not is_courtesy(turn.text)
        return is_by_asker and is_long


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
