"""`bench analyze`: where a run errs."""

from collections.abc import Sequence

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.base.notices import say
from clarity_bench.report.analysis import Analysis
from clarity_bench.report.lengths import measure
from clarity_bench.report.slices import column_slices
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace


def analyze(
    run: str | Run,
    *,
    split: str | None = None,
    task: str | None = None,
    by: str | Sequence[str] = (),
    tokenizer: str | None = None,
    workspace: Workspace | None = None,
) -> Analysis:
    """The error analysis of a run.

    Args:
        run: A stored or committed run, or its name or id.
        split: Which run a name means; by default, dev.
        task: Only this one.
        by: Score each value of these declared columns apart. `year` is that of a column of dates.
        tokenizer: The model whose tokens to count; by default the run's encoder, or else words.
        workspace: The benchmark, the data and the store.
    """
    workspace = workspace or Workspace()
    catalogue = Catalogue(workspace)
    run = catalogue.seeds_on(run, split)[0] if split else catalogue.find(run, committed=True)
    record = run.record
    if split not in (None, record.split):
        raise BenchError(f"{run.name} has no run on {split}. Make one with --split {split}.")
    if not run.scores:
        raise BenchError(f"{record.split} came without gold. Analyze a run on dev or cv instead.")
    if task is not None and task not in run.scores:
        raise unknown(f"scored task of {run.name}", task, run.scores)
    data = run.data(workspace)
    columns = {name: column_slices(run, name) for name in ([by] if isinstance(by, str) else by)}
    try:
        lengths = measure(data.examples, tokenizer or record.settings.get("encoder"))
    except BenchError as error:
        if tokenizer:
            raise
        say(f"Counting words, not tokens. {error}")
        lengths = measure(data.examples, None)
    return Analysis(run, data, [task] if task else list(run.scores), lengths, columns)
