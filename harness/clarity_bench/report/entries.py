"""A run as the pages know it, and the addresses that lead to it and to its items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from clarity_bench.data.split import Split
from clarity_bench.store.committed import Result
from clarity_bench.store.record import Record
from clarity_bench.store.run import Run


def page_key(run_id: str, committed: bool) -> str:
    """Your rerun of a committed run has its id, but may have other predictions."""
    return "".join(filter(str.isalnum, run_id)) + ("-committed" if committed else "")


@dataclass(frozen=True, eq=False)
class RunEntry:
    result: Result
    run: Run | None
    """None if its predictions can't be shown."""
    data: Split | None
    """Its items' text, if that is at hand."""
    public: bool = False
    """Whether to withhold the text, the gold and the declared columns of its items."""

    @property
    def record(self) -> Record:
        return self.result.record

    @property
    def scores(self) -> Mapping[str, dict[str, Any]]:
        return self.result.scores

    @property
    def key(self) -> str:
        return page_key(self.record.id, self.result.folder is not None)

    @property
    def page(self) -> str:
        return f"run-{self.key}.html"

    @property
    def origin(self) -> str:
        return "yours" if self.result.folder is None else "committed"

    @property
    def name(self) -> str:
        """With the number of its seed, after the first."""
        record = self.record
        return f"{record.name}, seed {record.repeat + 1}" if record.repeat else record.name

    def shows_gold(self, task: str) -> bool:
        return not self.public and self.run is not None and task in self.run.scores

    def rival(self, others: Sequence["RunEntry"], task: str) -> "RunEntry | None":
        """The first of some runs that it can be set against."""
        return next((e for e in others if e is not self and task in e.record.labels), None)

    def items_address(self, page: str | None, task: str, **filters: str) -> str | None:
        """Where some of its items are listed on `page`, if the list can tell which they are."""
        needs_gold = filters.keys() & {"gold", "outcome", "slice"}
        if page is None or (needs_gold and not self.shows_gold(task)):
            return None
        return f"{page}#{urlencode({'run': self.key, 'task': task, **filters})}"
