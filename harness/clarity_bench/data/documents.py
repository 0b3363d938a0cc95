"""A user's file as questions and answers: a sheet of them, or a transcript."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from clarity_bench.base.errors import BenchError
from clarity_bench.data.split import Example, QuestionsByAnswer
from clarity_bench.formats import limits, sheets
from clarity_bench.formats.names import normalise_name
from clarity_bench.formats.pairing import Exchange, pair
from clarity_bench.formats.questions import sub_questions
from clarity_bench.formats.reading import Source
from clarity_bench.formats.sheets import Layout, SheetRow, SheetStream
from clarity_bench.formats.transcripts import Turn, turns_of_rows, turns_of_text
from clarity_bench.formats.writing import DELIMITED

EXAMPLE = Path(__file__).with_name("sample") / "transcript.txt"
TURN_COLUMNS = {
    "speaker": ["speaker", "speaker name", "name", "who"],
    "text": ["text", "utterance", "speech", "transcript", "content", "words"],
}
PAIRING_COLUMNS = ("exchange", "line", "asker", "speaker", "full_question", "question", "answer")

Choices = Mapping[str, Sequence[str]]
"""The names that the column of each text may have."""


class Entry(NamedTuple):
    """One question with its answer."""

    row: SheetRow
    """Its cells under the document's header, and its line in the file."""
    example: Example


@dataclass(frozen=True)
class Document:
    name: str
    sheet: SheetStream
    """The user's own, or the pairing of a transcript. Its rows come through `entries`."""
    entries: Iterator[Entry]
    exchanges: Sequence[Exchange] = ()
    """Those of a transcript."""

    def column(self, name: str) -> int:
        return sheets.require_column(self.sheet.header, [name], self.name, "Name one of those.")


def read_document(source: Source, choices: Choices, speakers: Collection[str]) -> Document:
    """Its columns tell what it is. Plain text without them is a transcript with speaker tags."""
    columns = {**choices, **TURN_COLUMNS}
    header = source.header(chain(*columns.values()))
    if not header and not (source.kind == "text" and source.text().strip()):
        raise BenchError(f"{source.name} is empty. Check that it is the right file.")
    found = {
        role
        for role in ("question", "answer", *TURN_COLUMNS)
        if set(map(normalise_name, header)).intersection(map(normalise_name, columns[role]))
    }
    is_plain = source.kind == "text" and not source.name.lower().endswith(DELIMITED)
    if found >= {"question", "answer"} or not (found >= TURN_COLUMNS.keys() or is_plain):
        document = _QuestionSheet(source, choices).document()
        if speakers:
            raise BenchError(f"--speaker is for a transcript, and {source.name} is none. Try --by.")
        return document
    if found >= TURN_COLUMNS.keys():
        turns = turns_of_rows(_turns(source))
    else:
        text = source.text()
        limits.TEXT_LINES.check(text.count("\n"), source.name)
        turns = turns_of_text(text)
    if not turns:
        raise BenchError(
            f"{source.name} names no speaker, as 'Q.' or 'Jane Doe:' at the start of a line would. "
            "If it is a sheet, name its columns with --question-column and --answer-column."
        )
    return _transcript(source.name, pair(turns, speakers))


def _turns(source: Source) -> Iterator[Turn]:
    sheet = source.sheet(list(chain(*TURN_COLUMNS.values())))
    places = [
        sheets.require_column(sheet.header, names, source.name, "Rename one.")
        for names in TURN_COLUMNS.values()
    ]
    others = {name: place for place, name in enumerate(sheet.header) if place not in places}
    for row in sheets.hold(sheet.rows, source.name):
        speaker, text = map(row.cell, places)
        yield Turn(speaker, text, row.line, {name: row.cell(n) for name, n in others.items()})


def _transcript(name: str, exchanges: Sequence[Exchange]) -> Document:
    """An entry for each sub-question, with the other cells of its answer's row."""
    others = [c for c in exchanges[0].question.cells if c and c.casefold() not in PAIRING_COLUMNS]

    def entries() -> Iterator[Entry]:
        for number, exchange in enumerate(exchanges, 1):
            turn = exchange.question
            reply = exchange.answer or Turn("", "", turn.line, turn.cells)
            questions = sub_questions(turn.text)
            for question in questions:
                cells: list[object] = [number, turn.line, turn.speaker, reply.speaker]
                cells += [turn.text, question, reply.text, *(reply.cells[c] for c in others)]
                rest = tuple(other for other in questions if other != question)
                example = Example(question, reply.text, turn.text, rest)
                yield Entry(SheetRow.of(turn.line, cells), example)

    layout = Layout(".xlsx", for_excel=True)  # typed cells, whose text never becomes a formula
    sheet = SheetStream([*PAIRING_COLUMNS, *others], iter(()), layout)
    return Document(name, sheet, entries(), exchanges)


class _QuestionSheet:
    def __init__(self, source: Source, choices: Choices) -> None:
        self._open = partial(source.sheet, list(chain(*choices.values())))
        self.name, self.sheet = source.name, self._open()
        header = self.sheet.header
        self.question, self.answer = (
            sheets.require_column(header, choices[t], self.name, f"Name it with --{t}-column.")
            for t in ("question", "answer")
        )
        turn = sheets.find_column(header, choices["full_question"], self.name)
        self.turn = self.question if turn is None else turn

    def document(self) -> Document:
        if (first := next(self.sheet.rows, None)) is None:
            raise BenchError(
                f"{self.name} has no rows under a header. Check that it is the right file."
            )
        return Document(self.name, self.sheet, map(self._entry, chain([first], self.sheet.rows)))

    def _entry(self, row: SheetRow) -> Entry:
        question, answer, turn = map(row.cell, (self.question, self.answer, self.turn))
        others = _Deferred(lambda: self._asked.others(question, answer))
        return Entry(row, Example(question, answer, turn or question, others))

    @cached_property
    def _asked(self) -> QuestionsByAnswer:
        """From a pass of its own over the whole file, so that no batch's edge hides a question."""
        asked = QuestionsByAnswer()
        for row in self._open().rows:
            asked.add(row.cell(self.question), row.cell(self.answer))
        return asked


class _Deferred(Sequence[str]):
    """Texts that are looked up only if a system reads them."""

    def __init__(self, look_up: Callable[[], Sequence[str]]) -> None:
        self._look_up = look_up

    def __getitem__(self, place: Any) -> Any:
        return self._look_up()[place]

    def __len__(self) -> int:
        return len(self._look_up())
