"""Read a split of a benchmark from the hub or from a folder."""

import glob
import json
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from platformdirs import user_cache_path

from clarity_bench.data import tables
from clarity_bench.data.declaration import Benchmark, Source, Task, squash
from clarity_bench.data.split import Example, Indices, Split
from clarity_bench.data.tables import Row, Table
from clarity_bench.errors import BenchError, gist, unknown
from clarity_bench.files import checksums, digest, replacing

HUB_SECONDS = 5
WAYS_OUT = (
    "Name a folder that holds it with --data-dir (or BENCH_DATA_DIR), "
    "or try the tool on its bundled data with --benchmark sample."
)


def load_split(benchmark: Benchmark, name: str, data_dir: Path | None = None) -> Split:
    """`data_dir` stands in for the hub. A benchmark that isn't on the hub has its own folder."""
    source, columns = benchmark.splits[name], benchmark.columns
    folder = data_dir if benchmark.hub else benchmark.folder
    path = folder / source.file if folder else _download(benchmark, source)
    if not path.is_file():
        remedy = WAYS_OUT if benchmark.hub else "Check its path in benchmarks.toml."
        raise BenchError(f"The {name} split of {benchmark.name} needs {path}. {remedy}")

    texts = [columns.question, columns.answer, columns.full_question or columns.question]
    gold_columns = [column for each in source.gold.values() for column in each]
    ids = [columns.id] if columns.id else []
    cells, lines = _read_columns(path, [*texts, *gold_columns, *ids])
    gold = {
        task: _parse_gold(
            benchmark.tasks[task],
            [Row(line, row) for line, *row in zip(lines, *(cells[c] for c in each), strict=True)],
            path,
        )
        for task, each in source.gold.items()
    }
    for task, file in source.gold_files.items():
        if folder and (folder / file).exists():
            gold[task] = _read_gold_file(benchmark.tasks[task], folder / file, len(lines))
    names = [cell.strip() for cell in cells[ids[0]]] if ids else list(map(str, range(len(lines))))
    if len(set(names)) < len(names):
        raise BenchError(f"{path} repeats an id in the column {ids[0]!r}. Give each row its own.")
    return Split(
        names,
        list(map(Example, *(cells[column] for column in texts))),
        {task: gold[task] for task in benchmark.tasks if task in gold},
    )


def _download(benchmark: Benchmark, source: Source) -> Path:
    if not source.on_hub:
        raise BenchError(f"{source.file} isn't on the hub; its organisers hand it out. {WAYS_OUT}")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub import try_to_load_from_cache as cached

    repo, file, revision = str(benchmark.hub), source.file, benchmark.revision
    try:
        path = cached(repo, file, repo_type="dataset", revision=revision)
        if not isinstance(path, str):
            # A download retries for minutes, so ask once whether the hub answers at all.
            url = hf_hub_url(repo, file, repo_type="dataset", revision=revision)
            get_hf_file_metadata(url, timeout=HUB_SECONDS)
            path = hf_hub_download(repo, file, repo_type="dataset", revision=revision)
    except Exception as error:
        raise BenchError(f"Can't get {repo} from the hub: {gist(error)}. {WAYS_OUT}") from error
    return Path(path)


def _read_columns(path: Path, wanted: list[str]) -> tuple[dict[str, list[str]], list[int]]:
    """The cells of the wanted columns, and the line of each row."""
    table = _read_parquet(path) if path.suffix.lower() == ".parquet" else _read_text(path, wanted)
    if not table.rows:
        raise BenchError(f"{path} has no rows. Check that it is the right file.")
    header = list(map(squash, table.header))
    cells = {}
    for name in wanted:
        if squash(name) not in header:
            raise BenchError(
                f"{path} has no column {name!r}, only: {', '.join(table.header)[:400]}. "
                "Rename the column, or declare its name in benchmarks.toml."
            )
        if header.count(squash(name)) > 1:
            raise BenchError(f"{path} has two columns called {name!r}. Remove one.")
        column = header.index(squash(name))
        cells[name] = [row.cell(column) for row in table.rows]
    return cells, [row.line for row in table.rows]


def _read_parquet(path: Path) -> Table:
    """Importing `datasets` takes a second, so what it read is kept under the file's checksum."""
    key = digest(checksums(path.parent, [path]))
    kept = user_cache_path("clarity-bench", appauthor=False) / f"{key}.json"
    try:
        columns = json.loads(kept.read_bytes())
    except (OSError, ValueError):
        columns = _load_with_datasets(path)
        with suppress(BenchError), replacing(kept) as draft:
            draft.write_text(json.dumps(columns))
    rows = enumerate(zip(*columns.values(), strict=True), 1)
    return Table(list(columns), [Row(number, list(row)) for number, row in rows])


def _load_with_datasets(path: Path) -> dict[str, list[str]]:
    import datasets

    datasets.disable_progress_bars()
    with TemporaryDirectory() as cache:  # its own cache goes by a file's date, and could go stale
        try:
            file = glob.escape(str(path))
            data = datasets.Dataset.from_parquet(file, cache_dir=cache, keep_in_memory=True)
        except Exception as error:
            cause = gist(error.__cause__ or error)
            raise BenchError(f"Can't read {path}: {cause}. Get a whole copy of it.") from error
    return {name: list(map(tables.as_text, cells)) for name, cells in data.to_dict().items()}


def _read_text(path: Path, wanted: list[str]) -> Table:
    text = tables.decode(tables.read_bytes(path), str(path))
    if tables.is_json(text):
        return tables.json_table(text, str(path))
    names = set(map(squash, wanted))
    rows = tables.delimited(text, str(path), lambda cell: squash(cell) in names)
    matches = [len(names.intersection(map(squash, row.cells))) for row in rows[: tables.HEAD]]
    if not matches:
        return Table([], [])
    start = matches.index(max(matches))
    header, body = rows[start].cells, rows[start + 1 :]
    for row in body:
        if any(row.cells[len(header) :]):
            raise BenchError(
                f"{path}, line {row.line}: {len(row.cells)} cells under {len(header)} columns. "
                "Put quotes around text that holds the separator."
            )
    return Table(header, body)


def _read_gold_file(task: Task, path: Path, count: int) -> Indices:
    lines = tables.decode(tables.read_bytes(path), str(path)).splitlines()
    rows = [Row(number, re.split(r"[,;\t]", line)) for number, line in enumerate(lines, 1)]
    rows = [row for row in rows if any(map(squash, row.cells))]
    gold = _parse_gold(task, rows, path)
    if len(gold) != count:
        raise BenchError(f"{path} has {len(gold)} lines for {count} rows. Give each row one line.")
    return gold


def _parse_gold(task: Task, rows: list[Row], path: Path) -> Indices:
    gold = np.full((len(rows), max((len(row.cells) for row in rows), default=1)), -1)
    for number, row in enumerate(rows):
        for annotator, cell in enumerate(row.cells):
            if (index := task.index(cell)) is not None:
                gold[number, annotator] = index
            elif squash(cell):
                raise BenchError(f"{path}, line {row.line}: {unknown('label', cell, task.labels)}")
        if gold[number].max() < 0:
            raise BenchError(f"{path}, line {row.line}: no {task.name} label. Give it one.")
    return gold
