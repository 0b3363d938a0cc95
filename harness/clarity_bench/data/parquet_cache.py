"""A benchmark's Parquet files, as `datasets` reads them."""

import glob
import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.base.files import checksums, digest, replacing
from clarity_bench.formats.sheets import Sheet, SheetRow, as_text, hold


def read_parquet(path: Path) -> Sheet:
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

    from clarity_bench.formats import parquet

    with path.open("rb") as stream:  # `datasets` has no limits, so the reader's come first
        hold(parquet.read(stream, str(path)).rows, str(path))
    datasets.disable_progress_bars()
    with TemporaryDirectory() as cache:  # its own cache goes by a file's date, and could go stale
        try:
            file = glob.escape(str(path))
            data = datasets.Dataset.from_parquet(file, cache_dir=cache, keep_in_memory=True)
        except Exception as error:
            cause = first_line(error.__cause__ or error)
            raise BenchError(f"Can't read {path}: {cause}. Get a whole copy of it.") from error
    return {name: list(map(as_text, cells)) for name, cells in data.to_dict().items()}
