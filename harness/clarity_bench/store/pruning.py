"""Free space in the store. Nothing goes that a run may still need."""

import shutil
from collections.abc import Iterable
from contextlib import suppress

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import folder_bytes
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.record import Record


def fit_keys(used_by: Iterable[Record]) -> set[str]:
    """An ensemble of runs only lists its members' fits, and doesn't hold on to them."""
    return {fit["key"] for record in used_by if not record.blend for fit in record.fits}


def require_readable(catalogue: Catalogue) -> None:
    if catalogue.unreadable:
        folder = catalogue.store.runs.path(catalogue.unreadable[0])
        raise BenchError(
            f"Nothing is deleted while {folder} can't be read, since any weights may be that "
            "run's. Mend it as the warning says, or remove that folder."
        )


def require_idle(catalogue: Catalogue) -> None:
    if catalogue.store.runs.is_busy():
        raise BenchError("A run is under way, and may need what would be deleted. Wait for it.")


def remove_fits(catalogue: Catalogue, records: Iterable[Record]) -> int:
    """Delete the weights that only these runs use, and give the bytes freed."""
    require_readable(catalogue)
    chosen = {record.id: record for record in records}
    others = (record for record in catalogue.records if record.id not in chosen)
    return sum(map(catalogue.store.fits.remove, fit_keys(chosen.values()) - fit_keys(others)))


def remove_outputs(catalogue: Catalogue, deleted: Iterable[Record]) -> int:
    """Delete the outputs of the fits that only these deleted runs used."""
    store, freed = catalogue.store, 0
    keys = fit_keys(deleted) - fit_keys(r for r in catalogue.records if r.id in store.runs)
    for key in store.outputs.stored():
        with suppress(BenchError):
            if store.outputs.read(key)["fit"]["key"] in keys:
                freed += store.outputs.remove(key)
    return freed


def remove_extra_rows(catalogue: Catalogue, copies: Iterable[str | None]) -> int:
    """Delete these copies of extra training rows, unless a stored run was trained on them."""
    store, freed = catalogue.store, 0
    used = {record.extra for record in catalogue.records if record.id in store.runs}
    for copy in filter(None, set(copies) - used):
        path = store.cache / copy
        if path.is_file() and path.resolve().is_relative_to(store.extra.resolve()):
            freed += path.stat().st_size
            path.unlink()
    return freed


def remove_computed(catalogue: Catalogue) -> int:
    freed = sum(map(folder_bytes, catalogue.store.computed))
    for folder in catalogue.store.computed:
        shutil.rmtree(folder, ignore_errors=True)
    return freed
