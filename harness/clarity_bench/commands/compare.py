"""`bench compare`: the leaderboards, or paired tests between named runs."""

from collections.abc import Sequence

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.report.comparison import Comparison
from clarity_bench.report.gathering import gather
from clarity_bench.report.leaderboard import Leaderboard
from clarity_bench.report.published import official_splits
from clarity_bench.scoring.resampling import RESAMPLES
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.committed import Result, committed_results, rescore
from clarity_bench.store.run import Run, require_alike
from clarity_bench.store.workspace import Workspace

MAX_RESAMPLES = 100_000
MAX_RUNS = 100


def leaderboard(
    *splits: str,
    task: str | None = None,
    ablations: bool = False,
    workspace: Workspace | None = None,
) -> Leaderboard:
    """The boards of your runs, the committed ones and the published results.

    It needs neither the data nor a network.

    Args:
        splits: By default dev, and any that has an official ranking.
        task: Only this one.
        ablations: Also rank the runs that change the settings of another on the board. Otherwise
            tables leave them out, and `rows`, JSON and CSV hold them unranked.
        workspace: The benchmark, the data and the store.
    """
    workspace = workspace or Workspace()
    benchmark = workspace.benchmark
    splits = tuple(dict.fromkeys(splits or ("dev", *official_splits(benchmark.name))))
    for split in splits:
        if split not in benchmark.splits:
            benchmark.check_split(split)
    catalogue = Catalogue(workspace)
    own = [
        Result.of(catalogue.read(record))
        for record in catalogue.newest
        if record.split in splits and not record.limit
    ]
    committed = [
        rescore(result, workspace)
        for result in committed_results()
        if result.record.benchmark == benchmark.name and result.record.split in splits
    ]
    tasks = [benchmark.task(task).name] if task else list(benchmark.tasks)
    return Leaderboard(gather(benchmark, splits, tasks, [*committed, *own], ablations=ablations))


def compare(
    *runs: str | Run | Sequence[Run],
    split: str | None = None,
    task: str | None = None,
    resamples: int = RESAMPLES,
    workspace: Workspace | None = None,
) -> Comparison:
    """Test each pair of systems over all their seeds, on each task that they all have.

    Args:
        runs: Stored or committed runs, or their names or ids. A name brings all its seeds, and
            a list of runs stands for the seeds of one system.
        split: Which run a name means; by default, dev.
        task: Only this one.
        resamples: Of each test and interval.
        workspace: The benchmark, the data and the store.
    """
    if not 2 <= len(runs) <= MAX_RUNS:
        raise BenchError(f"Name 2 to {MAX_RUNS} runs to compare, or none for the leaderboard.")
    if not 100 <= resamples <= MAX_RESAMPLES:
        raise BenchError(f"Give from 100 to {MAX_RESAMPLES:,} resamples, not {resamples}.")
    workspace = workspace or Workspace()
    catalogue = Catalogue(workspace)
    systems = [catalogue.seeds(each, split or "dev") for each in runs]
    if split or len({seeds[0].record.split for seeds in systems}) > 1:
        systems = [catalogue.seeds_on(each, split or "dev") for each in runs]
    found = [run for seeds in systems for run in seeds]
    for run in found:
        _check(run, found[0], split)
    tasks = [name for name in found[0].scores if all(name in run.scores for run in found)]
    if not tasks:
        listed = "; ".join(f"{run.name} has {', '.join(run.scores)}" for run in found)
        raise BenchError(f"These runs share no scored task: {listed}.")
    if task is not None and task not in tasks:
        raise unknown("task of all these runs", task, tasks)
    tasks = [task] if task else tasks
    require_alike(found, tasks)
    record, texts = found[0].record, None
    if record.benchmark in workspace.benchmarks:
        texts = found[0].rows_of(workspace.on(record.benchmark).at_hand(record.source_split))
    return Comparison(systems, tasks, resamples, texts)


def _check(run: Run, first: Run, split: str | None) -> None:
    record = run.record
    wanted = first.record.benchmark, split or first.record.split
    if bool(record.limit) != bool(first.record.limit):
        name = run.name if record.limit else first.name
        raise BenchError(f"{name} is a limited run, so it is compared only with other such runs.")
    if (record.benchmark, record.split) != wanted:
        raise BenchError(
            f"{run.name} is a run on {record.benchmark} {record.split}, not on {' '.join(wanted)}, "
            f"and scores on different splits don't compare. Run it with --split {wanted[1]}."
        )
    if not run.scores:
        raise BenchError(f"{run.name} has no score, because {record.split} came without gold.")
