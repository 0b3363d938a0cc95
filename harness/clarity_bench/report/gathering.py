"""Gather the boards of a benchmark. Only like is ranked with like."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from clarity_bench.data.declaration import Benchmark
from clarity_bench.plugin.registry import systems
from clarity_bench.report.boards import Board, BoardRow, published_rows, ranked, run_row
from clarity_bench.report.published import PublishedBoard, published_boards
from clarity_bench.store.committed import Result
from clarity_bench.store.record import run_name


def gather(
    benchmark: Benchmark,
    splits: Sequence[str],
    tasks: Sequence[str],
    results: Sequence[Result],
    *,
    ablations: bool = False,
) -> list[Board]:
    """With `ablations`, they are ranked like any other row, and not folded under their system."""
    published = {(each.split, each.task): each for each in published_boards(benchmark.name)}
    boards = []
    for split in splits:
        on_split = [
            result
            for result in sorted(results, key=lambda result: result.record.repeat)
            if (result.record.benchmark, result.record.split) == (benchmark.name, split)
        ]
        for task in tasks:
            runs = [result for result in on_split if task in result.record.labels]
            first, *others = _boards(
                benchmark, split, task, runs, published.get((split, task)), ablations
            )
            is_expected = (split, task) in published or (split == "cv" and bool(published))
            gaps = [*_unscored(split, task, runs), *(_not_run(task, runs) if is_expected else ())]
            boards += [replace(first, notes=[*first.notes, *gaps]), *others]
    return boards


def _boards(
    benchmark: Benchmark,
    split: str,
    task: str,
    results: Sequence[Result],
    published: PublishedBoard | None,
    ablations: bool,
) -> Iterator[Board]:
    """A board for each signature: usually one."""
    alike: dict[str | None, list[Result]] = defaultdict(list)
    for result in sorted(results, key=lambda result: result.record.ungrouped):
        if task in result.scores:
            alike[result.scores[task]["signature"]].append(result)
    official = [key for key in alike if published and f"|data:{published.data}" in str(key)]
    if not alike or (published and not official):
        official = [None]
    for signature in dict.fromkeys([*official, *alike]):
        members = alike[signature]
        rows = _run_rows(members, task, ablations)
        notes = [f"{benchmark.description}."] if benchmark.description and not benchmark.hub else []
        qualifiers = [] if benchmark.hub else [benchmark.name]
        if members and members[0].record.ungrouped:
            qualifiers.append("answers shared with training")
        if len({row.name for row in rows}) < len(rows):
            notes.append("Where your run differs from the committed one of its name, both show.")
        if published and signature in official:
            rows += published_rows(published)
            notes += _published_notes(published)
        elif published:
            qualifiers.append("other data")
            notes.append("These runs' data differs from the official split, so they stand apart.")
        if not rows:
            notes.append("No scored run yet. `bench run` and `bench score --name` make them.")
        yield Board(benchmark.name, split, task, signature, ranked(rows), notes, qualifiers)


def distinct_recipes(results: Sequence[Result]) -> list[list[Result]]:
    """The seeds of each recipe on one split. Only an equal rerun stands in for committed ones."""
    seeds: dict[tuple[bool, str], list[Result]] = defaultdict(list)
    for result in results:
        seeds[result.folder is not None, result.record.recipe].append(result)

    def figures(each: Sequence[Result]) -> set[tuple[object, ...]]:
        return {(r.record.id, *(s["macro_f1"] for s in r.scores.values())) for r in each}

    return [
        each
        for (is_committed, recipe), each in seeds.items()
        if not (is_committed and figures(each) <= figures(seeds.get((False, recipe), ())))
    ]


def _run_rows(results: Sequence[Result], task: str, ablations: bool) -> list[BoardRow]:
    """An ablation changes the settings of a row on the board. Yours folds only under your own."""
    rows = []
    for seeds in distinct_recipes(results):
        row, record = run_row(seeds, task), seeds[0].record
        plain = run_name(record.system, record.profile, {})
        names = {each.record.name for each in results if row.committed or each.folder is None}
        is_folded = not ablations and plain != row.name and plain in names
        rows.append(replace(row, ablation_of=plain) if is_folded else row)
    return rows


def _unscored(split: str, task: str, results: Sequence[Result]) -> Iterator[str]:
    if names := dict.fromkeys(each.record.name for each in results if task not in each.scores):
        yield (
            f"Predicted, and scored here once the data folder has the gold of {split}: "
            f"{', '.join(names)}."
        )


def _not_run(task: str, results: Sequence[Result]) -> Iterator[str]:
    """The profiles of the built-in systems that a board lacks."""
    present = {result.record.name for result in results}
    missing = [
        name
        for system in systems()
        if system.package == "clarity-bench" and task in (system.tasks or [task])
        for profile in system.profiles
        if (name := run_name(system.name, profile, {})) not in present
    ]
    if missing:
        yield f"Not run: {', '.join(missing)}."


def _published_notes(published: PublishedBoard) -> Iterator[str]:
    if published.teams:
        yield (
            f"The rank is the official one, among {published.teams} teams. The list is partial: "
            "a row has a rank only where a source gives it."
        )
    else:
        yield "The published list is partial, so # is a place in this table, not an official rank."
    if published.annotators:
        yield (
            "An annotator is scored against the other two, and is unranked. Compare that only "
            "with a system's mean against two annotators, which `bench analyze` gives."
        )
