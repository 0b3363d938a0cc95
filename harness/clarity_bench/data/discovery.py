"""Find each benchmarks.toml: the built-in one, those of plugins, and the user's own."""

import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from clarity_bench.base.errors import BenchError, explain, name_clash, unknown
from clarity_bench.base.files import BUNDLED
from clarity_bench.base.notices import warn

FILE = "benchmarks.toml"
SECTIONS = ("benchmarks", "suites")
T = TypeVar("T")


class Origin(NamedTuple):
    path: Path
    package: str | None = None
    """None for the file in the working folder."""


class Declarations(dict[str, T]):
    """The entries of one section, by name. A plugin's broken file costs only a warning."""

    def __init__(
        self,
        section: str,
        build: Callable[[Origin, dict[str, Any], "Declarations[T]"], T],
        plugins: Iterable[Origin],
    ) -> None:
        self.section, self.build = section, build
        self.origins: dict[str, list[str]] = {}
        built_in, own = _tables(BUNDLED / FILE, section), Path(FILE).resolve()
        self._add(Origin(BUNDLED / FILE, "clarity-bench"), built_in)
        for origin in plugins:
            try:
                self._add(origin, _tables(origin.path, section))
            except BenchError as error:
                warn(f"Skipping {section} of {origin.package}: {error}")
        if own.is_file():  # in a checkout, this is a copy of the built-in file
            tables = _tables(own, section).items()
            self._add(Origin(own), {k: table for k, table in tables if table != built_in.get(k)})

    def find(self, name: str) -> T:
        if name not in self:
            raise unknown(self.section.removesuffix("s"), name, self)
        if len(self.origins[name]) > 1:
            raise name_clash(name, self.origins[name])
        return self[name]

    def _add(self, origin: Origin, tables: dict[str, dict[str, Any]]) -> None:
        for name, table in tables.items():
            try:
                self.setdefault(name, self.build(origin, {**table, "name": name}, self))
            except ValidationError as error:
                raise BenchError(f"{origin.path}: mend {name!r}: {explain(error)}.") from error
            except BenchError as error:
                raise BenchError(f"{origin.path}: mend {name!r}: {error}") from error
            self.origins.setdefault(name, []).append(origin.package or str(origin.path))


def _tables(path: Path, section: str) -> dict[str, dict[str, Any]]:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BenchError(f"{path} can't be read as TOML: {error}. Mend that.") from error
    for key, tables in document.items():
        if key not in SECTIONS:
            raise BenchError(f"{path}: {unknown('section', key, SECTIONS)}")
        if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
            raise BenchError(f"{path}: write each entry of {key} as a table, [{key}.NAME].")
    return dict(document.get(section, {}))
