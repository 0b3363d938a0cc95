"""The suites of benchmarks.toml."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from clarity_bench.data.declaration import Declared
from clarity_bench.data.discovery import Declarations, Origin


class Published(Declared):
    macro_f1: float
    sd: float | None = None
    classes: dict[str, float] = {}


class SuiteRow(Declared):
    name: str
    system: str
    set: dict[str, Any] = {}
    set_for: dict[str, dict[str, Any]] = {}
    """Further settings, by profile."""
    only_for: str | None = None
    """The one profile under which the row exists."""
    published: dict[str, dict[str, Published]] = {}
    """By split, then by task."""

    def settings(self, profile: str) -> dict[str, Any]:
        return self.set | self.set_for.get(profile, {})


class Suite(Declared):
    name: str
    description: str = ""
    benchmark: str = "clarity"
    """The benchmark that the published figures belong to."""
    splits: tuple[str, ...] = Field(default=("dev",), min_length=1)
    splits_for: dict[str, tuple[str, ...]] = {}
    """Other splits, by profile."""
    rows: tuple[SuiteRow, ...] = Field(min_length=1)


def suites(plugins: Iterable[Origin] = ()) -> Declarations[Suite]:
    return Declarations("suites", lambda origin, table, known: Suite.model_validate(table), plugins)
