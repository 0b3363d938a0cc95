"""Which run a name or an id means."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.base.notices import say, warn
from clarity_bench.store.committed import Result, committed_results, restore
from clarity_bench.store.record import Record, run_name
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace


class Catalogue:
    """The runs that a store holds at this moment. An unreadable one costs only a warning."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.store = workspace, workspace.store
        self.records: list[Record] = []
        """Those of every benchmark, oldest first."""
        self.unreadable: list[str] = []
        self._announced: set[str] = set()
        for key in self.store.runs.stored():
            try:
                self.records.append(Record.model_validate(self.store.runs.read(key)))
            except BenchError as error:
                warn(str(error))
                self.unreadable.append(key)
        self.records.sort(key=lambda record: record.created)

    @cached_property
    def own(self) -> list[Record]:
        """Those of the workspace's benchmark."""
        return [record for record in self.records if record.belongs_to(self.workspace)]

    @cached_property
    def newest(self) -> list[Record]:
        """The runs that their names stand for: of each name, those of the recipe last asked for."""
        asked: dict[str, datetime] = {}
        for record in self.own:
            if record.recipe not in asked:
                asked[record.recipe] = self.store.last_asked(record.recipe) or record.created
        by_age = sorted(self.own, key=lambda record: asked[record.recipe])
        recipes = {record.slot: record.recipe for record in by_age}
        current = (record for record in by_age if recipes[record.slot] == record.recipe)
        return list({(r.slot, r.repeat, r.split, r.inputs): r for r in current}.values())

    @cached_property
    def committed(self) -> list[Result]:
        return committed_results()

    def read(self, record: Record) -> Run:
        return Run.read(self.store, record.id).rescored(self.workspace)

    def find(self, reference: str | Run, split: str = "dev", *, committed: bool = False) -> Run:
        """See `find_run`."""
        if isinstance(reference, Run):
            return reference.rescored(self.workspace)
        if record := self._named(reference, split, self.newest) or _with_id(
            reference, self.records
        ):
            return self.read(record)
        for key in self.unreadable:
            if reference and key.startswith(reference):
                return Run.read(self.store, key)  # which tells why it can't be read
        results = self.committed if committed else []
        records = [result.record for result in results]
        own = [record for record in records if record.benchmark == self.workspace.benchmark.name]
        # Of several committed profiles, a bare name means the one that any machine can run.
        quick = with_name(run_name(reference, "quick", {}), own)
        record = self._named(reference, split, quick or own) or _with_id(reference, records)
        if record is None:
            raise self._not_found(reference)
        if reference not in self._announced:
            self._announced.add(reference)
            is_name = with_name(reference, [record])
            name = reference if is_name else f"{record.name} on {record.split}"
            say(f"{name} is not in your store, so this is its run from leaderboards/.")
        return restore(results[records.index(record)], self.workspace)

    def find_seeds(self, reference: str, split: str) -> list[Record]:
        """For an id, its run. For a name, the stored runs of all its seeds on that split."""
        first = self.find(reference, split).record
        if not with_name(reference, [first]):
            return [first]
        return _seeds_like(first, self.newest)

    def seeds(self, reference: str | Run | Sequence[Run], split: str = "dev") -> list[Run]:
        """All the seeds of a name, stored or else committed. An id or a run means only itself."""
        if isinstance(reference, Run):
            return [self.find(reference)]
        if not isinstance(reference, str):
            return list(map(self.find, _require_seeds(reference)))
        first = self.find(reference, split, committed=True)
        if not with_name(reference, [first.record]):
            return [first]
        if first.id in self.store.runs:
            others = _seeds_like(first.record, self.newest)
            return [first, *(self.read(record) for record in others if record.id != first.id)]
        results = {each.record.id: each for each in self.committed}
        others = _seeds_like(first.record, (each.record for each in self.committed))
        return [
            first,
            *(restore(results[r.id], self.workspace) for r in others if r.id != first.id),
        ]

    def seeds_on(self, reference: str | Run | Sequence[Run], split: str) -> list[Run]:
        """As `seeds`, but a name's stored runs on other splits don't hide its committed ones."""
        seeds = self.seeds(reference, split)
        is_name = isinstance(reference, str) and with_name(reference, [seeds[0].record])
        if not is_name or seeds[0].record.split == split:
            return seeds
        return list(filter(None, (self.counterpart(run.record, split) for run in seeds))) or seeds

    def counterpart(self, record: Record, split: str) -> Run | None:
        """The run of the same recipe and seed on that split, stored or else committed."""
        like = record.recipe, record.repeat, record.benchmark, split
        for other in [*reversed(self.records), *(each.record for each in self.committed)]:
            if (other.recipe, other.repeat, other.benchmark, other.split) == like:
                return self.find(other.id, committed=True)
        return None

    def siblings(self, record: Record) -> list[Record]:
        """The record, then the runs of its recipe and seed on any split, newest first."""
        like = record.recipe, record.repeat, record.benchmark
        others = (r for r in reversed(self.records) if (r.recipe, r.repeat, r.benchmark) == like)
        return [record, *(other for other in others if other.id != record.id)]

    def members(self, ensemble: Record) -> list[Run]:
        assert ensemble.blend is not None
        known = {*self.store.runs.stored(), *(each.record.id for each in self.committed)}
        names = dict(zip(ensemble.blend.members, ensemble.blend.names, strict=True))
        if gone := [key for key in names if key not in known]:
            raise BenchError(
                f"{ensemble.name} needs the run {gone[0]} of {names[gone[0]]}, which is gone. "
                "Run that again, and then `bench ensemble`."
            )
        return [self.find(key, committed=True) for key in ensemble.blend.members]

    def _named(self, name: str, split: str, candidates: Iterable[Record]) -> Record | None:
        named = with_name(name, candidates)
        if len({record.name for record in named}) > 1:
            raise _ambiguous(name, named)

        def preference(record: Record) -> tuple[object, ...]:
            is_current = len(named) > 1 and record.has_todays_items(self.workspace)
            return (
                -record.repeat,
                record.split == split,
                not record.hidden,
                is_current,
                record.created,
            )

        return max(named, key=preference, default=None)

    def _not_found(self, reference: str) -> BenchError:
        benchmark = self.workspace.benchmark.name
        if kin := [record for record in self.records if reference in (record.system, record.name)]:
            return BenchError(
                f"{reference} has no full run without overrides on {benchmark}, as that is "
                f"declared here. Give one of these names or ids:{_listing(kin)}"
            )
        if names := dict.fromkeys(record.name for record in self.own):
            return unknown("run", reference, names)
        return BenchError(
            f"There is no run {reference!r}: {self.store.root} holds none of {benchmark}. "
            "Make one with `bench run --system NAME`."
        )


def with_name(name: str, candidates: Iterable[Record]) -> list[Record]:
    """A name may leave out its profile."""
    return [r for r in candidates if r.name in (name, run_name(name, r.profile, {}))]


def _seeds_like(first: Record, candidates: Iterable[Record]) -> list[Record]:
    like = first.recipe, first.split, first.inputs
    alike = (r for r in candidates if (r.recipe, r.split, r.inputs) == like)
    return sorted(alike, key=lambda record: record.repeat)


def _require_seeds(runs: Sequence[Run]) -> Sequence[Run]:
    """Runs that a user gave as the seeds of one system."""
    if not runs or not all(isinstance(run, Run) for run in runs):
        raise BenchError("A list stands for the seeds of one system, so it must hold their runs.")
    if len({run.id for run in runs}) < len(runs):
        raise BenchError(f"The seeds of {runs[0].name} hold one run twice. Give each once.")
    return runs


def _with_id(prefix: str, candidates: Iterable[Record]) -> Record | None:
    matches = [record for record in candidates if prefix and record.id.startswith(prefix)]
    if len(matches) > 1:
        raise _ambiguous(prefix, matches)
    return matches[0] if matches else None


def _ambiguous(reference: str, candidates: Iterable[Record]) -> BenchError:
    listing = _listing(candidates)
    return BenchError(f"{reference!r} fits several runs. Give a whole name or an id:{listing}")


def _listing(candidates: Iterable[Record]) -> str:
    return "".join(
        f"\n  {r.id}  {r.name}  {r.benchmark} {r.split}  {r.created:%Y-%m-%d %H:%M}"
        for r in candidates
    )
