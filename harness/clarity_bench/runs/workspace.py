"""The benchmark, the data and the store that a call works with."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from clarity_bench.data.declaration import benchmarks
from clarity_bench.errors import MissingData, unknown
from clarity_bench.runs.store import Store

if TYPE_CHECKING:
    from clarity_bench.data.split import Split

PathLike = str | os.PathLike[str]


class Workspace:
    """The folders default to BENCH_DATA_DIR and BENCH_RUNS_DIR; then, to the hub and the user's
    data folder. A workspace reads each split once."""

    def __init__(
        self,
        benchmark: str = "clarity",
        data_dir: PathLike | None = None,
        runs_dir: PathLike | None = None,
    ) -> None:
        self.benchmark = benchmarks().find(benchmark)
        self.data_dir = _folder(data_dir or os.environ.get("BENCH_DATA_DIR"))
        self.runs_dir = _folder(runs_dir or os.environ.get("BENCH_RUNS_DIR"))
        self._splits: dict[str, Split] = {}

    @cached_property
    def store(self) -> Store:
        return Store(self.runs_dir or user_data_path("clarity-bench", appauthor=False))

    def on(self, benchmark: str) -> "Workspace":
        """The same folders with another benchmark."""
        same = benchmark == self.benchmark.name
        return self if same else Workspace(benchmark, self.data_dir, self.runs_dir)

    def options(self) -> list[str]:
        """What a command needs, beyond the environment, to work in this workspace."""
        words = ["--benchmark", self.benchmark.name] * (self.benchmark.name != "clarity")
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

    def split(self, name: str) -> "Split":
        from clarity_bench.data.loading import load_split

        if name not in self.benchmark.splits:
            raise unknown("split", name, self.benchmark.splits)
        if name not in self._splits:
            self._splits[name] = load_split(self.benchmark, name, self.data_dir)
        return self._splits[name]


def _folder(path: PathLike | None) -> Path | None:
    return Path(path).expanduser().resolve() if path else None
