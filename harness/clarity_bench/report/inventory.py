"""What exists: the installed systems and their settings."""

import ast
import inspect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from textwrap import dedent
from typing import Any

from clarity_bench.plugin.settings import Settings, as_typed
from clarity_bench.plugin.system import System
from clarity_bench.report.render.tables import Table
from clarity_bench.report.view import Report


@dataclass(frozen=True)
class SystemsReport(Report):
    systems: Sequence[System]
    benchmark_tasks: Sequence[str]
    detailed: bool = False

    def data(self) -> list[dict[str, Any]]:
        return [
            {
                "name": system.name,
                "package": system.package,
                "tasks": list(system.tasks or self.benchmark_tasks),
                "profiles": list(system.profiles),
                "summary": system.summary,
                "settings": {
                    k: each.model_dump(mode="json") for k, each in system.profiles.items()
                },
            }
            for system in self.systems
        ]

    def tables(self) -> list[Table]:
        if self.detailed:
            return [table for system in self.systems for table in _settings(system)]
        rows = [
            [each["name"], ", ".join(each["tasks"]), ", ".join(each["profiles"]), each["summary"]]
            for each in self.data()
        ]
        note = "`bench systems NAME` lists a system's settings."
        return [Table("Systems", ["system", "tasks", "profiles", "summary"], rows, [note])]


def _settings(system: System) -> list[Table]:
    profiles = system.profiles.values()
    settings_class = type(next(iter(profiles)))
    fields = settings_class.model_fields
    values = [[name, *(as_typed(getattr(each, name)) for each in profiles)] for name in fields]
    docstrings = _attribute_docstrings(settings_class)
    meanings = [[name, field.description or docstrings.get(name)] for name, field in fields.items()]
    title = f"{system.name} ({system.package}): {system.summary}"
    note = "Change one with `bench run --set NAME=VALUE`."
    return [
        Table(title, ["setting", *system.profiles], values),
        Table("What the settings mean", ["setting", "meaning"], meanings, [note]),
    ]


def _attribute_docstrings(settings_class: type[Settings]) -> dict[str, str]:
    """Pydantic can collect these too, but at import, which would slow down every command."""
    found = {}
    for base in reversed(settings_class.__mro__):
        with suppress(OSError, TypeError, SyntaxError):  # a class whose source is not at hand
            (definition,) = ast.parse(dedent(inspect.getsource(base))).body
            for pair in pairwise(ast.iter_child_nodes(definition)):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
    return found
