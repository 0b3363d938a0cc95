"""How a transcript was paired, so that the user can check it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

from clarity_bench.data.documents import Document, Entry
from clarity_bench.report.render.tables import Cell, Table
from clarity_bench.report.view import Report


@dataclass(frozen=True)
class Pairing(Report):
    document: Document
    entries: Sequence[Entry]

    def tables(self) -> list[Table]:
        return [pairing_table(self.document, self.entries)]

    def data(self) -> list[dict[str, Any]]:
        return [cells_by_column(self.document, entry) for entry in self.entries]


def cells_by_column(document: Document, entry: Entry) -> dict[str, str]:
    return {name: entry.row.cell(place) for place, name in enumerate(document.sheet.header)}


def pairing_table(document: Document, entries: Sequence[Entry]) -> Table:
    rows: list[list[Cell]] = []
    for entry in entries:
        question, answer, _ = entry.example
        speaker = cells_by_column(document, entry)["speaker"] if document.exchanges else ""
        reply = f"{speaker}: {answer}" if speaker else answer
        rows.append([entry.row.line, _start(question), _start(reply) or "(no answer)"])
    return Table(document.name, ["line", "question", "answer"], rows, pairing_notes(document))


def pairing_notes(document: Document) -> list[str]:
    if not document.exchanges:
        return []
    counts = Counter(e.answer.speaker if e.answer else "nobody" for e in document.exchanges)
    speakers = ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(10))
    return [f"Exchanges, by who answers: {speakers}."]


def _start(text: str) -> str:
    return shorten(text[:200], 90, placeholder="…")
