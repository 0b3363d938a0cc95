"""`bench runs`: list, find, prune and delete stored runs."""

from clarity_bench.base.notices import say
from clarity_bench.report.storage import StoreReport
from clarity_bench.store import pruning
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace


def stored_runs(*, workspace: Workspace | None = None) -> list[Run]:
    """The runs of every benchmark in the workspace's store, oldest first."""
    catalogue = Catalogue(workspace or Workspace())
    return list(map(catalogue.read, catalogue.records))


def describe_store(
    *, every_benchmark: bool = True, workspace: Workspace | None = None
) -> StoreReport:
    """The stored runs and their size: of every benchmark, or else of the workspace's."""
    catalogue = Catalogue(workspace or Workspace())
    return StoreReport(catalogue, catalogue.records if every_benchmark else catalogue.own)


def find_run(
    reference: str,
    split: str = "dev",
    *,
    committed: bool = False,
    workspace: Workspace | None = None,
) -> Run:
    """A stored run, scored against today's gold where the data is at hand.

    Args:
        reference: A run's id, a unique prefix of one, or a name, which means its newest run.
        split: Of a name's runs, the one to prefer.
        committed: Look in leaderboards/ for a run that the store lacks.
        workspace: The benchmark, the data and the store.
    """
    return Catalogue(workspace or Workspace()).find(reference, split, committed=committed)


def prune(*references: str, unfinished: bool = False, workspace: Workspace | None = None) -> int:
    """Delete weights, and give the bytes freed. Those that another configuration uses stay.

    Args:
        references: The runs whose weights to delete; by default, all those of the benchmark.
        unfinished: Instead, delete what runs that never finished have left.
        workspace: The benchmark and the store.
    """
    catalogue = Catalogue(workspace or Workspace())
    store = catalogue.store
    pruning.require_readable(catalogue)
    if unfinished:
        pruning.require_idle(catalogue)
        keys = {*store.fits.stored(), *store.fits.unfinished()} - pruning.fit_keys(
            catalogue.records
        )
        copies = (path.relative_to(store.cache).as_posix() for path in store.extra.glob("*/*"))
        reproductions = set(store.runs.unfinished()) - set(store.runs.stored())
        freed = sum(map(store.fits.remove, keys)) + sum(map(store.runs.remove, reproductions))
        return freed + pruning.remove_extra_rows(catalogue, copies)
    named = [catalogue.find(each).record for each in references] or catalogue.own
    recipes = {record.recipe for record in named}
    return pruning.remove_fits(catalogue, (r for r in catalogue.records if r.recipe in recipes))


def prune_cache(*, workspace: Workspace | None = None) -> int:
    """Delete the states and features of frozen models, and give the bytes freed."""
    catalogue = Catalogue(workspace or Workspace())
    pruning.require_idle(catalogue)
    return pruning.remove_computed(catalogue)


def delete(*references: str, workspace: Workspace | None = None) -> int:
    """Delete these runs, with the weights and extra rows that no other uses. Give the bytes freed.

    A name stands for each seed of its newest run on one split.
    """
    catalogue = Catalogue(workspace or Workspace())
    pruning.require_readable(catalogue)
    named = {r.id: r for each in references for r in catalogue.find_seeds(each, "dev")}
    freed = sum(map(catalogue.store.runs.remove, named))
    for each in catalogue.records:
        if each.blend and each.id not in named and named.keys() & {*each.blend.members}:
            say(
                f"{each.name} keeps its {each.split} scores, but has lost a member to predict with."
            )
    freed += pruning.remove_fits(catalogue, named.values())
    freed += pruning.remove_outputs(catalogue, named.values())
    return freed + pruning.remove_extra_rows(catalogue, (each.extra for each in named.values()))
