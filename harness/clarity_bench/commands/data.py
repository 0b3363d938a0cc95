"""`bench data`: what a benchmark holds."""

from clarity_bench.base.errors import MissingData
from clarity_bench.base.notices import say
from clarity_bench.report.statistics import DataReport
from clarity_bench.store.workspace import Workspace


def describe_data(*, workspace: Workspace | None = None) -> DataReport:
    """The sizes, label counts and agreement of each split that is at hand."""
    workspace = workspace or Workspace()
    splits = {}
    for name, source in workspace.benchmark.splits.items():
        try:
            splits[name] = workspace.split(name)
        except MissingData as error:
            if source.on_hub:
                raise
            say(f"Leaving out {name}: {error}")
    return DataReport(workspace.benchmark, splits)
