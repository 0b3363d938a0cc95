"""`bench site`: the leaderboards, runs and items as a static site."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike, writing
from clarity_bench.base.notices import say
from clarity_bench.report.entries import RunEntry
from clarity_bench.report.site import FRONT, Site
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.committed import Result, committed_results, reopen
from clarity_bench.store.privacy import public_record
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace

CONTENTS = ".bench-site"
"""The list of a site's pages. A later build replaces these and no other file."""


def site(folder: PathLike, *, public: bool = False, workspace: Workspace | None = None) -> Path:
    """Write a site of your runs, the committed ones and the published results.

    It downloads nothing. Without the data, it shows what the runs themselves hold.

    Args:
        folder: Where to write. An earlier site there is replaced, and other files stay.
        public: Leave out the data's text and gold, and your own folders and addresses.
        workspace: The benchmark, the data and the store.

    Returns:
        The path of the front page.
    """
    workspace = workspace or Workspace()
    entries = list(_entries(workspace, public))
    _write(Path(folder), dict(Site(workspace.benchmark, entries).pages()))
    has_text = any(entry.data for entry in entries)
    if has_text and not public:
        say("The site holds the data's text and gold. To host it, build it with --public.")
    elif entries and not has_text:
        say("The data isn't at hand, so the site has no text. `bench data` or --data-dir gives it.")
    return Path(folder, FRONT)


def _entries(workspace: Workspace, public: bool) -> Iterator[RunEntry]:
    catalogue = Catalogue(workspace)
    found = [
        reopen(result, workspace)
        for result in committed_results()
        if result.record.benchmark == workspace.benchmark.name
    ]
    for record in catalogue.newest:
        if not record.limit:
            own: Run = catalogue.read(record)
            if public:
                own = replace(own, record=public_record(own.record, catalogue.records))
            found.append((Result.of(own), own))
    for result, run in found:
        if run is None or not run.record.has_todays_labels(workspace):
            yield RunEntry(result, None, None, public)
        else:
            yield RunEntry(
                result, run, run.rows_of(workspace.at_hand(run.record.source_split)), public
            )


def _write(folder: Path, pages: dict[str, str]) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        contents = folder / CONTENTS
        listed = contents.read_text("utf-8").splitlines() if contents.exists() else []
        present = {path.name for path in folder.iterdir()}
        if foreign := present.intersection(pages).difference(listed):
            raise BenchError(
                f"{folder / min(foreign)} isn't from an earlier site, so it stays. "
                "Move it, or choose another folder."
            )
        for name in present.intersection(listed):
            (folder / name).unlink()
        contents.write_text("".join(f"{name}\n" for name in pages), "utf-8")
        for name, text in pages.items():
            (folder / name).write_text(text, "utf-8", errors="replace")
