"""The stored runs and their size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from clarity_bench.files import folder_bytes
from clarity_bench.progress import size
from clarity_bench.report.base import Report
from clarity_bench.report.tables import Table
from clarity_bench.runs.catalogue import fit_keys, records
from clarity_bench.runs.record import Record
from clarity_bench.runs.store import Store


@dataclass(frozen=True)
class StoreReport(Report):
    store: Store

    @cached_property
    def records(self) -> list[Record]:
        return records(self.store)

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
        if unfinished := self._weights({*fits.stored(), *fits.unfinished()} - used):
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
