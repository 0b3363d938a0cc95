"""The hooks of a plugin: a module in the entry point group `clarity_bench`."""

from collections.abc import Iterable
from pathlib import Path

import pluggy

from clarity_bench.plugin.system import System

PROJECT = "clarity_bench"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def bench_systems() -> Iterable[System]:
    """The systems that this plugin offers. Every command calls it, so import nothing heavy."""
    raise NotImplementedError


@hookspec
def bench_benchmarks() -> Iterable[Path]:
    """This plugin's own benchmarks.toml files, which may declare benchmarks and suites."""
    raise NotImplementedError
