"""Read a split of a benchmark from the hub or from a folder."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from clarity_bench.base.errors import BenchError, MissingData, first_line
from clarity_bench.base.notices import warn
from clarity_bench.data.declaration import Benchmark, SplitSource, Task
from clarity_bench.data.labels import why_no_label
from clarity_bench.data.locations import data_folder
from clarity_bench.data.parquet_cache import read_parquet
from clarity_bench.data.split import Example, Indices, Split, with_other_questions
from clarity_bench.formats import sheets
from clarity_bench.formats.names import normalise_name
from clarity_bench.formats.reading import open_source, read_sheet
from clarity_bench.formats.sheets import Sheet, SheetRow

HUB_SECONDS = 5
GAPS = ("", "-", "na", "nan")
WAYS_OUT = (
    "Name a folder that holds it with --data-dir (or BENCH_DATA_DIR), "
    "or try the tool on its bundled data with --benchmark sample."
)


def load_split(
    benchmark: Benchmark, name: str, data_dir: Path | None = None, *, download: bool = True
) -> Split:
    source = benchmark.splits[name]
    folder = data_folder(benchmark, data_dir)
    shards = []
    for file in source.file:
        path = folder / file if folder else _from_hub(benchmark, file, source.on_hub, download)
        if not path.is_file():
            remedy = WAYS_OUT if benchmark.hub else "Check its path in benchmarks.toml."
            raise MissingData(f"The {name} split of {benchmark.name} needs {path}. {remedy}")
        shards.append(_read_shard(benchmark, source, path))
    split = Split.join(shards)
    ids = split.ids if benchmark.columns.id else list(map(str, range(len(split))))
    if len(set(ids)) < len(ids):
        raise BenchError(
            f"{path} repeats an id in {benchmark.columns.id!r}. Give each row its own."
        )
    gold = dict(split.gold)
    for task, file in source.gold_files.items():
        if folder and (folder / file).exists():
            gold[task] = _read_gold_file(benchmark.tasks[task], folder / file, len(split))
    gold = {task: gold[task] for task in benchmark.tasks if task in gold}
    return Split(ids, with_other_questions(split.examples), gold, split.descriptive)


def _read_shard(benchmark: Benchmark, source: SplitSource, path: Path) -> Split:
    columns = benchmark.columns
    texts = [columns.question, columns.answer, columns.full_question or columns.question]
    if path.suffix.lower() == ".parquet":
        table = read_parquet(path)
    else:
        table = read_sheet(path, chain(texts, *source.gold.values()), str(path))

    def cells(name: str) -> list[str]:
        remedy = "Rename the column, or declare its name in benchmarks.toml."
        return table.column(sheets.require_column(table.header, [name], str(path), remedy))

    ids = list(map(_as_id, cells(columns.id))) if columns.id else []
    examples = list(map(Example, *map(cells, texts)))
    warn_of_empty_text(examples, table.lines, str(path))
    gold = {
        task: parse_gold(benchmark.tasks[task], list(map(cells, names)), table.lines, path)
        for task, names in source.gold.items()
    }
    descriptive = {
        name: cells(name)
        for name in columns.descriptive
        if sheets.find_column(table.header, [name], str(path)) is not None
    }
    return Split(ids, examples, gold, descriptive)


def _as_id(cell: str) -> str:
    """Spreadsheets and pandas may write 7 as 7.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", cell.strip())


def warn_of_empty_text(examples: Sequence[Sequence[str]], lines: Sequence[int], name: str) -> None:
    rows = zip(lines, examples, strict=True)
    if empty := [line for line, (q, a, _) in rows if not (q.strip() and a.strip())]:
        rest = f" So it is in {len(empty) - 1:,} more rows." if empty[1:] else ""
        warn(f"{name}, line {empty[0]}: the question or the answer is empty.{rest}")


def _from_hub(benchmark: Benchmark, file: str, on_hub: bool, download: bool) -> Path:
    if not on_hub:
        raise MissingData(f"{file} isn't on the hub; its organisers hand it out. {WAYS_OUT}")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub import try_to_load_from_cache as cached

    repo, revision = str(benchmark.hub), benchmark.revision
    try:
        path = cached(repo, file, repo_type="dataset", revision=revision)
        if not isinstance(path, str):
            if not download:
                raise FileNotFoundError("it hasn't been downloaded")
            # A download retries for minutes, so ask once whether the hub answers at all.
            url = hf_hub_url(repo, file, repo_type="dataset", revision=revision)
            get_hf_file_metadata(url, timeout=HUB_SECONDS)
            path = hf_hub_download(repo, file, repo_type="dataset", revision=revision)
    except Exception as error:
        raise MissingData(
            f"Can't get {repo} from the hub: {first_line(error)}. {WAYS_OUT}"
        ) from error
    return Path(path)


def _read_gold_file(task: Task, path: Path, count: int) -> Indices:
    with open_source(path) as source:
        lines = source.text().splitlines()
    rows = [SheetRow(number, re.split(r"[,;\t]", line)) for number, line in enumerate(lines, 1)]
    rows = [row for row in rows if any(map(normalise_name, row.cells))]
    width = max((len(row.cells) for row in rows), default=1)
    table = Sheet([], rows)
    gold = parse_gold(task, list(map(table.column, range(width))), table.lines, path)
    if len(gold) != count:
        raise BenchError(f"{path} has {len(gold)} lines for {count} rows. Give each row one line.")
    return gold


def parse_gold(
    task: Task, columns: Sequence[Sequence[str]], lines: Sequence[int], path: Path
) -> Indices:
    """From each annotator's column of cells."""
    indices = {}
    for column in columns:
        for cell in dict.fromkeys(column):
            if (index := task.index(cell)) is None and normalise_name(cell) not in GAPS:
                line = lines[column.index(cell)]
                raise BenchError(f"{path}, line {line}: {why_no_label(cell, task)}")
            indices[cell] = -1 if index is None else index
    gold = np.array([list(map(indices.get, column)) for column in columns], dtype=np.int64).T
    if (is_bare := (gold < 0).all(axis=1)).any():
        raise BenchError(
            f"{path}, line {lines[int(is_bare.argmax())]}: no {task.name} label. Give it one."
        )
    return gold
