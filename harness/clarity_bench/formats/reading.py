"""Read a whole data file as a table of text."""

import glob
import io
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.base.files import checksums, digest, replacing
from clarity_bench.formats import sheets
from clarity_bench.formats.sheets import Sheet, SheetRow


def read_sheet(path: Path, columns: Iterable[str], name: str) -> Sheet:
    """`columns` tell the header of a text file from a title, and `name` is for messages."""
    table = _read_parquet(path) if is_parquet(path) else _read_text(path, columns, name)
    if not table.rows:
        raise BenchError(f"{name} has no rows. Check that it is the right file.")
    return table


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _read_text(path: Path, columns: Iterable[str], name: str) -> Sheet:
    text = sheets.decode(sheets.read_bytes(path), name)
    if sheets.is_json(text):
        return sheets.json_sheet(text, name)
    _, header, rows = sheets.headed(io.StringIO(text, newline=None), name, columns)
    return Sheet(header, list(rows))


def _read_parquet(path: Path) -> Sheet:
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
    return Sheet(list(columns), [SheetRow(number, list(row)) for number, row in rows])


def _load_with_datasets(path: Path) -> dict[str, list[str]]:
    import datasets

    datasets.disable_progress_bars()
    with TemporaryDirectory() as cache:  # its own cache goes by a file's date, and could go stale
        try:
            file = glob.escape(str(path))
            data = datasets.Dataset.from_parquet(file, cache_dir=cache, keep_in_memory=True)
        except Exception as error:
            cause = first_line(error.__cause__ or error)
            raise BenchError(f"Can't read {path}: {cause}. Get a whole copy of it.") from error
    return {name: list(map(sheets.as_text, cells)) for name, cells in data.to_dict().items()}
