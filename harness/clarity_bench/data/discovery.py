"""Find each benchmarks.toml: the built-in one, those of plugins, and the user's own."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from clarity_bench.errors import BenchError, clash, explain, unknown
from clarity_bench.files import BUNDLED
from clarity_bench.progress import say
from clarity_bench.registry import plugins

FILE = "benchmarks.toml"
SECTIONS = ("benchmarks", "suites")
T = TypeVar("T")


class Declarations(dict[str, T]):
    """The entries of one section, by name. A plugin's broken file costs only a warning."""

    def __init__(
        self, section: str, build: Callable[[Path, dict[str, Any], "Declarations[T]"], T]
    ) -> None:
        self.section, self.build = section, build
        self.origins: dict[str, list[str]] = {}
        built_in, own = _tables(BUNDLED / FILE, section), Path(FILE).resolve()
        self._add(BUNDLED / FILE, built_in, "clarity-bench")
        for plugin in plugins():
            for path in plugin.declarations:
                try:
                    self._add(path, _tables(path, section), plugin.package)
                except BenchError as error:
                    say(f"Warning: skipping {section} of {plugin.package}: {error}")
        if own.is_file():  # in a checkout, this is a copy of the built-in file
            tables = _tables(own, section).items()
            self._add(own, {k: table for k, table in tables if table != built_in.get(k)}, str(own))

    def find(self, name: str) -> T:
        if name not in self:
            raise unknown(self.section.removesuffix("s"), name, self)
        if len(self.origins[name]) > 1:
            raise clash(name, self.origins[name])
        return self[name]

    def _add(self, path: Path, tables: dict[str, dict[str, Any]], origin: str) -> None:
        for name, table in tables.items():
            try:
                self.setdefault(name, self.build(path, {**table, "name": name}, self))
            except ValidationError as error:
                raise BenchError(f"{path}: mend {name!r}: {explain(error)}.") from error
            except BenchError as error:
                raise BenchError(f"{path}: mend {name!r}: {error}") from error
            self.origins.setdefault(name, []).append(origin)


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
