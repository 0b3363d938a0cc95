"""List, find and prune stored runs."""

from collections.abc import Iterable

from clarity_bench.errors import BenchError, unknown
from clarity_bench.progress import say
from clarity_bench.runs.record import Record, Run
from clarity_bench.runs.store import Store
from clarity_bench.runs.workspace import Workspace


def records(store: Store) -> list[Record]:
    """The records of every benchmark, oldest first. A damaged one costs only a warning."""
    found = []
    for key in store.runs.stored():
        try:
            found.append(Record.model_validate(store.runs.read(key)))
        except BenchError as error:
            say(f"Warning: {error}")
    return sorted(found, key=lambda record: record.created)


def stored_runs(*, workspace: Workspace | None = None) -> list[Run]:
    """The runs of every benchmark, oldest first."""
    store = (workspace or Workspace()).store
    return [Run.read(store, record.id) for record in records(store)]


def find_run(reference: str, split: str = "dev", *, workspace: Workspace | None = None) -> Run:
    """A run by its id, a unique prefix of that, or its name.

    A name stands for one configuration, and gives its run on `split` if there is one.
    """
    workspace = workspace or Workspace()
    store = workspace.store
    known = records(store)
    own = [record for record in known if record.benchmark == workspace.benchmark.name]
    if named := named_records(reference, own):
        if len({record.recipe for record in named}) > 1:
            raise ambiguous(reference, named)
        best = max(named, key=lambda r: (-r.repeat, r.split == split, r.created))
        return Run.read(store, best.id)
    keys = [key for key in store.runs.stored() if reference and key.startswith(reference)]
    if len(keys) == 1:
        return Run.read(store, keys[0])
    if keys:
        raise ambiguous(reference, [record for record in known if record.id in keys])
    if kin := [record for record in known if reference in (record.system, record.name)]:
        raise BenchError(
            f"{reference} has no full run without overrides on {workspace.benchmark.name}. "
            f"Make one with `bench run`, or give one of these ids:{_listing(kin)}"
        )
    if not own:
        raise BenchError(
            f"There is no run {reference!r}: {store.root} holds none of "
            f"{workspace.benchmark.name}. Make one with `bench run --system NAME`."
        )
    raise unknown("run", reference, dict.fromkeys(record.name for record in own))


def named_records(name: str, candidates: Iterable[Record]) -> list[Record]:
    return [
        record
        for record in candidates
        if name == record.name or (name == record.system and not (record.overrides or record.limit))
    ]


def ambiguous(reference: str, candidates: Iterable[Record]) -> BenchError:
    return BenchError(f"{reference!r} fits several runs. Give one id:{_listing(candidates)}")


def _listing(candidates: Iterable[Record]) -> str:
    return "".join(
        f"\n  {r.id}  {r.name}  {r.benchmark} {r.split}  {r.created:%Y-%m-%d %H:%M}"
        for r in candidates
    )


def fit_keys(used_by: Iterable[Record]) -> set[str]:
    return {fit["key"] for record in used_by for fit in record.fits}


def prune(*references: str, unfinished: bool = False, workspace: Workspace | None = None) -> int:
    """Delete the weights of these runs, or of all, and give the bytes freed. Scores stay.

    With `unfinished`, delete instead the weights and checkpoints of runs that never finished.
    """
    workspace = workspace or Workspace()
    store = workspace.store
    named = [find_run(reference, workspace=workspace).record for reference in references]
    if unfinished:
        keys = {*store.fits.stored(), *store.fits.unfinished()} - fit_keys(records(store))
    else:
        keys = fit_keys(named or records(store))
    return sum(map(store.fits.remove, keys))


def delete(*references: str, workspace: Workspace | None = None) -> int:
    """Delete these runs, with the weights that no other run uses, and give the bytes freed."""
    workspace = workspace or Workspace()
    store = workspace.store
    named = [find_run(reference, workspace=workspace).record for reference in references]
    freed = sum(store.runs.remove(record.id) for record in named)
    return freed + sum(map(store.fits.remove, fit_keys(named) - fit_keys(records(store))))
