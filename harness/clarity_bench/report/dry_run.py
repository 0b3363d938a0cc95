"""What some runs would take, without making them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from clarity_bench.base.progress import duration, size
from clarity_bench.plugin.model import Cost
from clarity_bench.report.render.tables import Table
from clarity_bench.report.view import Report
from clarity_bench.runs.plan import Plan


class PlannedFit(NamedTuple):
    key: str
    seed: int
    stored: bool
    cost: Cost | None
    rows: list[str]
    """The names of the runs, or of a suite's rows, that need it."""


@dataclass(frozen=True)
class DryRun(Report):
    suite: str | None
    fits: Sequence[PlannedFit]
    usage: Mapping[str, int]
    failures: Mapping[str, str]

    @classmethod
    def of(
        cls,
        runs: Iterable[tuple[str, Plan, str]],
        suite: str | None = None,
        failures: Mapping[str, str] | None = None,
    ) -> "DryRun":
        """Each run is given as a name to show, its plan and its split."""
        fits: dict[str, PlannedFit] = {}
        usage: dict[str, Counter[str]] = {}
        for name, plan, split in runs:
            missing = {job.key: job for job in plan.missing_jobs(split)}
            costs = plan.estimates([job for key, job in missing.items() if key not in fits])
            usage |= plan.estimate_usage(split)
            for job in plan.jobs(split):
                is_stored, cost = job.key not in missing, costs.get(job.key)
                fits.setdefault(
                    job.key, PlannedFit(job.key, job.settings.seed, is_stored, cost, [])
                )
                if name not in fits[job.key].rows:
                    fits[job.key].rows.append(name)
        return cls(suite, list(fits.values()), sum(usage.values(), Counter()), failures or {})

    def data(self) -> dict[str, Any]:
        jobs: list[dict[str, Any]] = [
            {"key": fit.key, "rows": fit.rows, "seed": fit.seed, "stored": fit.stored}
            | (fit.cost._asdict() if fit.cost and not fit.stored else dict.fromkeys(Cost._fields))
            for fit in self.fits
        ]
        totals = {name: sum(job[name] or 0 for job in jobs) for name in ("seconds", "bytes")}
        totals["scratch_bytes"] = max((job["scratch_bytes"] or 0 for job in jobs), default=0)
        rest = {"usage": dict(self.usage), "failures": dict(self.failures)}
        return {"suite": self.suite, "jobs": jobs, **totals, **rest}

    def tables(self) -> list[Table]:
        data = self.data()
        rows = [
            [
                job["key"][:7],
                ", ".join(job["rows"]),
                job["seed"],
                "stored" if job["stored"] else job["seconds"] and duration(job["seconds"]),
                job["bytes"] and size(job["bytes"]),
            ]
            for job in data["jobs"]
        ]
        notes = [
            f"{sum(not fit.stored for fit in self.fits)} of {len(self.fits)} fits are to do: about "
            f"{duration(data['seconds'])} and {size(data['bytes'])}, with up to "
            f"{size(data['scratch_bytes'])} of checkpoints meanwhile.",
            "That is the training of all epochs, without prediction or frozen features.",
            *(f"{row} can't run: {error}" for row, error in self.failures.items()),
        ]
        if self.usage:
            counts = ", ".join(f"{count:,} {what}" for what, count in self.usage.items())
            notes.append(f"Predicting takes about {counts}, less any that are cached.")
        columns = ["fit", "rows", "seed", "time", "disk"]
        return [Table(f"The jobs of {self.suite or 'this command'}", columns, rows, notes)]
