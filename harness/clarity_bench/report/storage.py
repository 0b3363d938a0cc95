"""The stored runs and their size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clarity_bench.base.files import folder_bytes
from clarity_bench.base.progress import size
from clarity_bench.report.render.tables import Table
from clarity_bench.report.view import Report
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.folders import Store
from clarity_bench.store.pruning import fit_keys
from clarity_bench.store.record import Record


@dataclass(frozen=True)
class StoreReport(Report):
    catalogue: Catalogue
    records: Sequence[Record]
    """Those to list."""

    @property
    def store(self) -> Store:
        return self.catalogue.store

    def _weights(self, keys: set[str]) -> int:
        return sum(map(self.store.fits.size, keys))

    def data(self) -> list[dict[str, Any]]:
        fields = {"kind", "system", "profile", "repeat", "limit", "benchmark", "split", "created"}
        return [
            {"run": record.id, "name": record.name}
            | record.model_dump(mode="json", include=fields)
            | {"bytes": self.store.runs.size(record.id), "weights_bytes": self._weights(keys)}
            for record in self.records
            for keys in [fit_keys([record])]
        ]

    def tables(self) -> list[Table]:
        rows = [
            [
                run["run"],
                run["name"] + (f" (run {run['repeat'] + 1})" if run["repeat"] else ""),
                f"{run['benchmark']} {run['split']}",
                run["created"][:10],
                size(run["bytes"] + run["weights_bytes"]),
            ]
            for run in self.data()
        ]
        fits, used = self.store.fits, fit_keys(self.records)
        notes = [] if rows else ["None yet. Make one with `bench run --system NAME`."]
        if weights := self._weights(used):
            notes.append(
                f"Weights, which runs share, take {size(weights)}. --prune deletes those of one "
                "benchmark, or of the runs named."
            )
        unclaimed = {*fits.stored(), *fits.unfinished()} - fit_keys(self.catalogue.records)
        if not self.catalogue.unreadable and (unfinished := self._weights(unclaimed)):
            notes.append(
                f"Unfinished runs hold {size(unfinished)} to resume from: --prune-unfinished "
                "deletes that."
            )
        if computed := sum(map(folder_bytes, self.store.computed)):
            notes.append(
                f"The states and features of frozen models take {size(computed)}: --prune-cache "
                "deletes them."
            )
        columns = ["run", "name", "split", "made", "size"]
        return [Table(f"Runs in {self.store.root}", columns, rows, notes)]
