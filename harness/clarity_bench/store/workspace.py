"""The benchmark, the data and the store that a call works with."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from clarity_bench.base.errors import BenchError, MissingData, unknown
from clarity_bench.base.files import PathLike
from clarity_bench.base.notices import warn
from clarity_bench.data.declaration import benchmarks
from clarity_bench.data.locations import data_files
from clarity_bench.formats.destination import protect
from clarity_bench.plugin.registry import declarations
from clarity_bench.store.folders import Store

if TYPE_CHECKING:
    from clarity_bench.data.split import Split


class Workspace:
    """What `--benchmark`, `--data-dir` and `--runs-dir` say. It reads each split once.

    Args:
        benchmark: A declared benchmark's name.
        data_dir: A copy of the hub's files; by default BENCH_DATA_DIR, or else the hub.
        runs_dir: The store; by default BENCH_RUNS_DIR, or else the user's data folder.
    """

    def __init__(
        self,
        benchmark: str = "clarity",
        data_dir: PathLike | None = None,
        runs_dir: PathLike | None = None,
    ) -> None:
        self.benchmarks = benchmarks(declarations())
        self.benchmark = self.benchmarks.find(benchmark)
        self.data_dir = _folder(data_dir or os.environ.get("BENCH_DATA_DIR"))
        self.runs_dir = _folder(runs_dir or os.environ.get("BENCH_RUNS_DIR"))
        self._splits: dict[str, Split] = {}
        self._absent: set[str] = set()
        self._others = {benchmark: self}
        for each in self.benchmarks.values():
            protect(data_files(each, self.data_dir))

    @cached_property
    def store(self) -> Store:
        return Store(self.runs_dir or user_data_path("clarity-bench", appauthor=False))

    def on(self, benchmark: str) -> "Workspace":
        """The same folders with another benchmark."""
        if benchmark not in self._others:
            self._others[benchmark] = Workspace(benchmark, self.data_dir, self.runs_dir)
        return self._others[benchmark]

    def options(self) -> list[str]:
        """What a command needs, beyond the environment, to work in this workspace."""
        words = [] if self.benchmark.name == "clarity" else ["--benchmark", self.benchmark.name]
        for name, folder in (("data", self.data_dir), ("runs", self.runs_dir)):
            if folder != _folder(os.environ.get(f"BENCH_{name.upper()}_DIR")):
                words += [f"--{name}-dir", str(folder)]
        return words

    def has(self, split: str) -> bool:
        """Whether a declared split is at hand. One that is there but faulty is an error."""
        try:
            self.split(split)
        except MissingData:
            return False
        return True

    def at_hand(self, name: str) -> "Split | None":
        """A declared split if it can be read without a download. A faulty one costs a warning."""
        if name in self.benchmark.splits and name not in self._absent:
            try:
                return self.split(name, download=False)
            except BenchError as error:
                self._absent.add(name)
                if not isinstance(error, MissingData):
                    warn(f"Stored runs can't be checked against {name}: {error}")
        return None

    def split(self, name: str, *, download: bool = True) -> "Split":
        from clarity_bench.data.loading import load_split

        if name not in self.benchmark.splits:
            raise unknown("split", name, self.benchmark.splits)
        if name not in self._splits:
            self._splits[name] = load_split(self.benchmark, name, self.data_dir, download=download)
        return self._splits[name]


def _folder(path: PathLike | None) -> Path | None:
    return Path(path).expanduser().resolve() if path else None
