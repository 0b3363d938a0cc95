"""List, find and prune stored runs."""

import shutil
from collections.abc import Iterable

from clarity_bench.errors import BenchError, unknown
from clarity_bench.files import folder_bytes
from clarity_bench.progress import say
from clarity_bench.runs.committed import committed_results, restore
from clarity_bench.runs.record import Record, Run, run_name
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


def find_run(
    reference: str,
    split: str = "dev",
    *,
    committed: bool = False,
    workspace: Workspace | None = None,
) -> Run:
    """A stored run by its id, a unique prefix of that, or its name.

    A name stands for one configuration, and gives its run on `split` if there is one.
    With `committed`, a run that the store lacks is looked for in leaderboards/.
    """
    workspace = workspace or Workspace()
    store, benchmark = workspace.store, workspace.benchmark.name
    known = records(store)
    if record := _choose(reference, split, benchmark, known):
        return Run.read(store, record.id)
    for key in store.runs.stored():
        if reference and key.startswith(reference):
            return Run.read(store, key)  # it is not among the records, and this tells why
    results = committed_results() if committed else []
    record = _choose(reference, split, benchmark, [result.record for result in results])
    for result in results:
        if result.record is record and result.folder:
            say(f"{reference} is not in your store, so this is its run from leaderboards/.")
            return restore(result.record, result.folder, workspace)
    raise _not_found(reference, workspace, known)


def members_of(ensemble: Run, workspace: Workspace) -> list[Run]:
    blend = ensemble.record.blend
    assert blend is not None
    known = {*workspace.store.runs.stored(), *(each.record.id for each in committed_results())}
    for key, name in zip(blend.members, blend.names, strict=True):
        if key not in known:
            raise BenchError(
                f"{ensemble.name} needs the run {key} of {name}, which is gone. "
                "Run that again, and then `bench ensemble`."
            )
    return [find_run(key, committed=True, workspace=workspace) for key in blend.members]


def _choose(reference: str, split: str, benchmark: str, known: list[Record]) -> Record | None:
    if named := named_records(reference, [r for r in known if r.benchmark == benchmark]):
        # A team's files for different splits, imported under one name, don't clash.
        named = [r for r in named if r.kind == "run" or r.split == split] or named
        if len({record.recipe for record in named}) > 1:
            raise ambiguous(reference, named)
        return max(named, key=lambda r: (-r.repeat, r.split == split, r.created))
    matches = [record for record in known if reference and record.id.startswith(reference)]
    if len(matches) > 1:
        raise ambiguous(reference, matches)
    return matches[0] if matches else None


def _not_found(reference: str, workspace: Workspace, known: list[Record]) -> BenchError:
    benchmark = workspace.benchmark.name
    if kin := [record for record in known if reference in (record.system, record.name)]:
        return BenchError(
            f"{reference} has no full run without overrides on {benchmark}. "
            f"Give one of these ids:{_listing(kin)}"
        )
    if names := dict.fromkeys(record.name for record in known if record.benchmark == benchmark):
        return unknown("run", reference, names)
    return BenchError(
        f"There is no run {reference!r}: {workspace.store.root} holds none of {benchmark}. "
        "Make one with `bench run --system NAME`."
    )


def named_records(name: str, candidates: Iterable[Record]) -> list[Record]:
    return [
        record
        for record in candidates
        if name == record.name or run_name(name, record.profile, {}) == record.name
    ]


def ambiguous(reference: str, candidates: Iterable[Record]) -> BenchError:
    return BenchError(f"{reference!r} fits several runs. Give one id:{_listing(candidates)}")


def _listing(candidates: Iterable[Record]) -> str:
    return "".join(
        f"\n  {r.id}  {r.name}  {r.benchmark} {r.split}  {r.created:%Y-%m-%d %H:%M}"
        for r in candidates
    )


def fit_keys(used_by: Iterable[Record]) -> set[str]:
    """An ensemble of runs only lists its members' fits, and doesn't hold on to them."""
    return {fit["key"] for record in used_by if not record.blend for fit in record.fits}


def find_seeds(reference: str, split: str, workspace: Workspace) -> list[Run]:
    """For an id, its run. For a name, the runs of all its seeds on that split."""
    first = find_run(reference, split, workspace=workspace)
    if first.id.startswith(reference):
        return [first]
    like = first.record.recipe, first.record.split, first.record.inputs
    newest = {
        r.repeat: r for r in records(workspace.store) if (r.recipe, r.split, r.inputs) == like
    }
    return [Run.read(workspace.store, record.id) for record in newest.values()]


def prune(*references: str, unfinished: bool = False, workspace: Workspace | None = None) -> int:
    """Delete the weights of these runs, or of all the benchmark's, and give the bytes freed.

    Weights that another configuration uses stay. With `unfinished`, delete instead the weights
    and checkpoints of runs that never finished.
    """
    workspace = workspace or Workspace()
    store = workspace.store
    known = records(store)
    if unfinished:
        if store.runs.is_busy():
            raise BenchError("A run is under way, and needs its unfinished fits. Wait for it.")
        keys = {*store.fits.stored(), *store.fits.unfinished()} - fit_keys(known)
    else:
        recipes = {find_run(each, workspace=workspace).record.recipe for each in references}
        recipes = recipes or {r.recipe for r in known if r.benchmark == workspace.benchmark.name}
        keys = fit_keys(known) - fit_keys(r for r in known if r.recipe not in recipes)
    return sum(map(store.fits.remove, keys))


def delete(*references: str, workspace: Workspace | None = None) -> int:
    """Delete these runs, with the weights that no other run uses, and give the bytes freed."""
    workspace = workspace or Workspace()
    store = workspace.store
    named = [run.record for each in references for run in find_seeds(each, "dev", workspace)]
    freed = sum(store.runs.remove(record.id) for record in named)
    left = records(store)
    for each in left:
        if each.blend and {record.id for record in named} & {*each.blend.members}:
            say(
                f"{each.name} keeps its {each.split} scores, but has lost a member to predict with."
            )
    return freed + sum(map(store.fits.remove, fit_keys(named) - fit_keys(left)))


def prune_cache(*, workspace: Workspace | None = None) -> int:
    """Delete the states and features of frozen models, and give the bytes freed."""
    store = (workspace or Workspace()).store
    if store.runs.is_busy():
        raise BenchError("A run is under way, and may need the cache. Wait for it.")
    freed = sum(map(folder_bytes, store.computed))
    for folder in store.computed:
        shutil.rmtree(folder, ignore_errors=True)
    return freed
