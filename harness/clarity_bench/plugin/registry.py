"""The pluggy host: finds the installed systems, and keeps a broken plugin from the others."""

from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pluggy

from clarity_bench.base.errors import BenchError, first_line, name_clash, unknown
from clarity_bench.base.notices import warn
from clarity_bench.data.discovery import Origin
from clarity_bench.plugin import hookspecs
from clarity_bench.plugin.system import System


class Plugin(NamedTuple):
    package: str
    systems: list[System]
    declarations: list[Origin]


@cache
def plugins() -> tuple[Plugin, ...]:
    found = []
    for entry in entry_points(group=hookspecs.PROJECT):
        package = entry.dist.name if entry.dist else entry.module
        try:
            found.append(_load(entry, package))
        except (Exception, SystemExit) as error:
            warn(
                f"Skipping the plugin {entry.name!r} of {package}: "
                f"{type(error).__name__}: {first_line(error)}."
            )
    return tuple(found)


def _load(entry: EntryPoint, package: str) -> Plugin:
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    manager.register(entry.load(), entry.name)
    manager.check_pending()
    return Plugin(
        package,
        [replace(each, package=package) for each in chain(*manager.hook.bench_systems())],
        [Origin(Path(path), package) for path in chain(*manager.hook.bench_benchmarks())],
    )


def systems() -> list[System]:
    """Every installed system, by name."""
    return sorted(chain(*(each.systems for each in plugins())), key=lambda system: system.name)


def declarations() -> list[Origin]:
    """The benchmarks.toml files that plugins bring."""
    return [origin for plugin in plugins() for origin in plugin.declarations]


def find_system(name: str, package: str | None = None) -> System:
    """`package` is the one that offered the system when a run or a saved folder was made."""
    matches = [system for system in systems() if system.name == name]
    matches = [system for system in matches if system.package == package] or matches
    if not matches and package:
        raise BenchError(
            f"The system {name!r} comes with the package {package}, which isn't installed or "
            "no longer has it. Install that package."
        )
    if not matches:
        raise unknown("system", name, (system.name for system in systems()))
    if len(matches) > 1:
        raise name_clash(name, [system.package for system in matches])
    return matches[0]
