"""The pages of the site, by their file names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from clarity_bench.data.declaration import Benchmark
from clarity_bench.report.boards import BoardRow, split_in_words
from clarity_bench.report.diagnosis import diagnose
from clarity_bench.report.entries import RunEntry, page_key
from clarity_bench.report.explorer import explorer_part
from clarity_bench.report.gathering import distinct_recipes, gather
from clarity_bench.report.leaderboard import Leaderboard
from clarity_bench.report.published import official_splits
from clarity_bench.report.render.page import Part, page
from clarity_bench.report.run_page import method, run_part
from clarity_bench.report.slices import usual_column_slices
from clarity_bench.scoring.diagnostics import Slices
from clarity_bench.store.committed import file_name

FRONT, RUNS = "index.html", "runs.html"


class Site:
    def __init__(self, benchmark: Benchmark, entries: Sequence[RunEntry]) -> None:
        self.benchmark = benchmark
        declared = [split for split in benchmark.splits if split != "train"]
        splits = [*declared, "cv", "validation", *(entry.record.split for entry in entries)]
        self.splits = list(dict.fromkeys(splits))
        self.entries = {entry.key: entry for entry in self._distinct(entries)}
        """By split, and there the best first."""

    def _distinct(self, entries: Sequence[RunEntry]) -> Iterator[RunEntry]:
        task = next(iter(self.benchmark.tasks))
        for split in self.splits:
            on_split = [entry for entry in entries if entry.record.split == split]
            recipes = distinct_recipes([entry.result for entry in on_split])
            kept = {id(result) for seeds in recipes for result in seeds}
            yield from sorted(
                (entry for entry in on_split if id(entry.result) in kept),
                key=lambda entry: -entry.scores.get(task, {}).get("macro_f1", 0),
            )

    @cached_property
    def lists(self) -> dict[str, list[RunEntry]]:
        """The runs that share their items, ablations last, by the page that lists the items."""
        alike = defaultdict(list)
        for entry in sorted(self.entries.values(), key=lambda each: bool(each.record.overrides)):
            if entry.run:
                record = entry.record
                alike[record.split, record.inputs, tuple(entry.run.items.ids)].append(entry)
        pages: dict[str, list[RunEntry]] = {}
        for (split, *_), entries in alike.items():
            earlier = sum(each[0].record.split == split for each in pages.values())
            pages[f"items-{file_name(split)}{f'-{earlier + 1}' if earlier else ''}.html"] = entries
        return pages

    def pages(self) -> Iterator[tuple[str, str]]:
        yield self._page(FRONT, "Leaderboards", *self._front())
        yield self._page(RUNS, "Runs", self._runs())
        for name, entries in self.lists.items():
            yield self._page(name, f"Items of {entries[0].record.split}", *self._items(name))
        for entry in self.entries.values():
            yield self._page(entry.page, f"{entry.name} on {entry.record.split}", self._run(entry))

    def _page(self, name: str, title: str, *parts: Part) -> tuple[str, str]:
        links = {"Leaderboards": FRONT, "Runs": RUNS}
        if self.lists:
            links["Items"] = name if name in self.lists else next(iter(self.lists))
        for items, (first, *others) in self.lists.items():
            task = next(iter(first.record.labels))
            if (rival := first.rival(others, task)) and ("Compare" not in links or items == name):
                links["Compare"] = str(first.items_address(items, task, against=rival.key))
        menu = Part("menu", {"links": links, "current": name, "home": FRONT})
        return name, page(f"{title} · {self.benchmark.name}", parts, menu)

    def _front(self) -> list[Part]:
        benchmark = self.benchmark
        splits = list(dict.fromkeys([*official_splits(benchmark.name), *self.splits]))
        results = [entry.result for entry in self.entries.values()]
        boards = gather(benchmark, splits, list(benchmark.tasks), results)
        wanted = {"dev", "cv", *(board.split for board in boards if board.rows)}

        def entry_of(row: BoardRow) -> RunEntry | None:
            return self.entries[page_key(row.run, row.committed)] if row.run else None

        return [
            Part("task", {"benchmark": benchmark}),
            Leaderboard([board for board in boards if board.split in wanted]).part(
                page_of=lambda row: entry.page if (entry := entry_of(row)) else None,
                method_of=lambda row: (
                    method(entry.record) if (entry := entry_of(row)) else row.method
                ),
            ),
            Part("labels", {"tasks": benchmark.tasks}),
        ]

    def _runs(self) -> Part:
        entries = list(self.entries.values())
        splits = {e.record.split: split_in_words(e.record.split).capitalize() for e in entries}
        return Part("runs", {"entries": entries, "splits": splits, "tasks": self.benchmark.tasks})

    def _items(self, name: str) -> list[Part]:
        entries = self.lists[name]
        tasks = [t for t in self.benchmark.tasks if any(t in e.record.labels for e in entries)]
        splits = {other: split_in_words(each[0].record.split) for other, each in self.lists.items()}
        return [
            Part("splits", {"splits": splits, "current": name}),
            explorer_part(entries, tasks, self._columns[name], in_site=True),
        ]

    @cached_property
    def _columns(self) -> dict[str, dict[str, Slices]]:
        """For each list, the slices of its declared columns."""
        return {
            name: {} if first.public or not first.run else usual_column_slices(first.run)
            for name, (first, *_) in self.lists.items()
        }

    def _run(self, entry: RunEntry) -> Part:
        items = next((name for name, entries in self.lists.items() if entry in entries), None)
        diagnoses = {}
        if items and (run := entry.run):
            diagnoses = {t: diagnose(run, t, entry.data, self._columns[items]) for t in run.scores}
        like = entry.record.name, entry.origin
        siblings = [
            each for each in self.entries.values() if (each.record.name, each.origin) == like
        ]
        rivals = self.lists[items] if items else []
        return run_part(entry, diagnoses, items, siblings=siblings, rivals=rivals)
