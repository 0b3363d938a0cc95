"""The published results in leaderboards/published.toml."""

import re
import tomllib
from decimal import Decimal
from functools import cache

from clarity_bench.base.files import BUNDLED
from clarity_bench.data.declaration import Declared

ARCHIVES = {
    "arXiv": (r"arXiv:([\d.]+)", "https://arxiv.org/abs/{}"),
    "ACL Anthology": (r"ACL Anthology ([\w.-]+)", "https://aclanthology.org/{}/"),
    "GitHub": (r"github\.com/([\w./-]+)", "https://github.com/{}"),
}
"""How a source cites each, and the address that follows from it."""


class PublishedRow(Declared):
    name: str
    macro_f1: Decimal
    """With as many digits as were published."""
    official_rank: int | None = None
    method: str | None = None
    source: str


class PublishedBoard(Declared):
    benchmark: str
    split: str
    task: str
    data: str
    teams: int | None = None
    """How many took part, if this is an official ranking."""
    rows: tuple[PublishedRow, ...]
    annotators: tuple[Decimal, ...] = ()
    """Each annotator's score against the others."""


class SummaryRow(Declared):
    """A row of the README's table: a published system beside a run of ours."""

    benchmark: str
    split: str
    published: str
    run: str
    macro_f1: dict[str, Decimal] = {}
    """The published figure for each task, if no board holds it."""


class PublishedResults(Declared):
    boards: tuple[PublishedBoard, ...]
    summary: tuple[SummaryRow, ...]


@cache
def published_results() -> PublishedResults:
    text = (BUNDLED / "leaderboards" / "published.toml").read_text("utf-8")
    return PublishedResults.model_validate(tomllib.loads(text))


def published_boards(benchmark: str | None = None) -> list[PublishedBoard]:
    return [board for board in published_results().boards if benchmark in (None, board.benchmark)]


def official_splits(benchmark: str) -> list[str]:
    """The splits on which teams were ranked."""
    return list(dict.fromkeys(board.split for board in published_boards(benchmark) if board.teams))


def source_links(source: str) -> dict[str, str]:
    """The address in each archive that a source cites."""
    return {
        archive: address.format(match[1])
        for archive, (citation, address) in ARCHIVES.items()
        if (match := re.search(citation, source))
    }
