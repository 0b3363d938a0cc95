"""The pluggy host: finds the installed systems, and keeps a broken plugin from the others."""

from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pluggy

from clarity_bench import hookspecs
from clarity_bench.errors import clash, gist, unknown
from clarity_bench.progress import say
from clarity_bench.system import System


class Plugin(NamedTuple):
    package: str
    systems: list[System]
    declarations: list[Path]


@cache
def plugins() -> tuple[Plugin, ...]:
    found = []
    for entry in entry_points(group=hookspecs.PROJECT):
        package = entry.dist.name if entry.dist else entry.module
        try:
            found.append(_load(entry, package))
        except (Exception, SystemExit) as error:
            say(
                f"Warning: skipping the plugin {entry.name!r} of {package}: "
                f"{type(error).__name__}: {gist(error)}."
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
        list(map(Path, chain(*manager.hook.bench_benchmarks()))),
    )


def systems() -> list[System]:
    """Every installed system, by name."""
    return sorted(chain(*(each.systems for each in plugins())), key=lambda system: system.name)


def find_system(name: str) -> System:
    matches = [system for system in systems() if system.name == name]
    if not matches:
        raise unknown("system", name, (system.name for system in systems()))
    if len(matches) > 1:
        raise clash(name, [system.package for system in matches])
    return matches[0]
