"""The published results in leaderboards/published.toml."""

import tomllib
from decimal import Decimal

from clarity_bench.base.files import BUNDLED
from clarity_bench.data.declaration import Declared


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
    rows: tuple[PublishedRow, ...]
    annotators: tuple[Decimal, ...] = ()
    """Each annotator's score against the others."""


def published_boards() -> list[PublishedBoard]:
    document = tomllib.loads((BUNDLED / "leaderboards" / "published.toml").read_text("utf-8"))
    return list(map(PublishedBoard.model_validate, document["boards"]))
