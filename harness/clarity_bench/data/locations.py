"""Where a benchmark's files lie on this machine."""

from pathlib import Path

from clarity_bench.data.declaration import Benchmark


def data_folder(benchmark: Benchmark, data_dir: Path | None) -> Path | None:
    """None stands for the hub. One benchmark's copy must never pass for another's."""
    if benchmark.hub is None:
        return benchmark.folder
    if data_dir is None:
        return None
    copy = data_dir / (benchmark.copy_in or benchmark.name)
    return None if data_dir.is_dir() and not copy.exists() else copy


def data_files(benchmark: Benchmark, data_dir: Path | None) -> list[Path]:
    folder = data_folder(benchmark, data_dir)
    names = [
        n for split in benchmark.splits.values() for n in (*split.file, *split.gold_files.values())
    ]
    return [folder / name for name in names] if folder else []
