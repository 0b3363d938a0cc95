"""`bench publish`: copy runs into leaderboards/, and render its Markdown boards again."""

import os
from dataclasses import replace
from pathlib import Path

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike, replacing
from clarity_bench.report.markdown_pages import NOTICE, RESULTS, render_pages, with_results
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.committed import FOLDER, commit, committed_results, rescore
from clarity_bench.store.privacy import public_record
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace


def publish(
    *runs: str | Run,
    split: str | None = None,
    to: PathLike = FOLDER,
    workspace: Workspace | None = None,
) -> list[Path]:
    """Commit runs without text, gold or private addresses, and give the paths written.

    A README.md beside the folder gets the table of results between its markers, if it has them.

    Args:
        runs: Stored runs, or their ids or names. A name brings all its seeds. Without any, only
            the pages are rendered.
        split: Which run a name means; by default, dev.
        to: The folder of the boards.
        workspace: The benchmark, the data and the store.
    """
    root = Path(to)
    catalogue = Catalogue(workspace or Workspace())
    found: list[Run] = []
    for each in runs:
        if isinstance(each, Run):
            found.append(catalogue.find(each))
        else:
            found += map(catalogue.read, catalogue.find_seeds(each, split or "dev"))
    if strays := [run.name for run in found if split not in (None, run.record.split)]:
        raise BenchError(f"{strays[0]} has no run on {split}. Make one with --split {split}.")
    public = [replace(run, record=public_record(run.record, catalogue.records)) for run in found]
    written = [commit(run, root) for run in public]
    results = [rescore(each, catalogue.workspace) for each in committed_results(root)]
    for name, text in render_pages(results).items():
        path = root / name
        if path.exists() and NOTICE not in path.read_text("utf-8", errors="replace"):
            raise BenchError(f"{path} isn't a rendered page, so it stays. Move it, or use --to.")
        written.append(_write(path, text))
    readme = Path(os.path.normpath(root / ".." / "README.md"))
    if readme.is_file() and RESULTS.search(text := readme.read_text("utf-8", errors="replace")):
        written.append(_write(readme, with_results(text, results)))
    return written


def _write(path: Path, text: str) -> Path:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8", newline="\n")
    return path
