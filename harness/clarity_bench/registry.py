"""The pluggy host: finds the installed systems, and keeps a broken plugin from the others."""

from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points

import pluggy

from clarity_bench import hookspecs
from clarity_bench.errors import BenchError, gist, unknown
from clarity_bench.progress import say
from clarity_bench.system import System


@cache
def systems() -> tuple[System, ...]:
    """Every installed system, by name."""
    found: list[System] = []
    for entry in entry_points(group=hookspecs.PROJECT):
        package = entry.dist.name if entry.dist else entry.module
        try:
            found += [replace(system, package=package) for system in _offered_by(entry)]
        except (Exception, SystemExit) as error:
            say(
                f"Warning: skipping the plugin {entry.name!r} of {package}: "
                f"{type(error).__name__}: {gist(error)}."
            )
    return tuple(sorted(found, key=lambda system: system.name))


def _offered_by(entry: EntryPoint) -> list[System]:
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    manager.register(entry.load(), entry.name)
    manager.check_pending()
    return [system for offer in manager.hook.bench_systems() for system in offer]


def find_system(name: str) -> System:
    matches = [system for system in systems() if system.name == name]
    if not matches:
        raise unknown("system", name, (system.name for system in systems()))
    if len(matches) > 1:
        packages = " and ".join(system.package for system in matches)
        raise BenchError(f"{name!r} is offered by {packages}. Uninstall or rename one of them.")
    return matches[0]
