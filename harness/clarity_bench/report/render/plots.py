"""The figures of the pages, as SVG."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from clarity_bench.base.arrays import Array
from clarity_bench.report.render.tables import Figure, one_line
from clarity_bench.scoring.counts import ratio

COLOURS = {
    "run": "#1f5fa8",
    "ensemble": "#7a3fa0",
    "imported": "#b5560d",
    "published": "#555",
    "annotator": "#2e7d46",
}
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a "$" in a name is no formula
    "svg.hashsalt": "clarity-bench",
}
WIDTH = 5.2


class Point(NamedTuple):
    """A row of a leaderboard, as far as it is drawn."""

    name: str
    kind: str
    rank: int | None
    run: str | None
    macro_f1: float
    ci95: Sequence[float] | None
    sd: float | None
    hardware: str | None
    train_seconds: float | None


@contextmanager
def _axes(height: float, svg: io.BytesIO) -> Iterator[Axes]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # of rare glyphs
        canvas = Canvas(figsize=(WIDTH, height), layout="constrained")
        yield canvas.subplots()
        canvas.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})


def _label(text: str, width: int = 30) -> str:
    spaced = one_line(text).replace("+", " +")
    return textwrap.fill(spaced, width, max_lines=3, break_on_hyphens=False)


def board_figures(rows: Sequence[Point]) -> Iterator[Figure]:
    if rows:
        yield intervals(rows)
    for hardware in dict.fromkeys(row.hardware for row in rows if row.hardware):
        yield cost(hardware, [row for row in rows if row.hardware == hardware])


def intervals(rows: Sequence[Point]) -> Figure:
    svg = io.BytesIO()
    labels = [_label(row.name) for row in rows]
    heights = np.array([0.1 + 0.14 * len(label.splitlines()) for label in labels])
    places = heights / 2 - heights.cumsum()
    with _axes(0.6 + heights.sum(), svg) as axes:
        for place, row in zip(places, rows, strict=True):
            colour = COLOURS[row.kind]
            if row.ci95:
                axes.plot(row.ci95, [place, place], color=colour)
            elif row.sd is not None:
                axes.plot(row.macro_f1 + np.array([-row.sd, row.sd]), [place] * 2, ":", c=colour)
            axes.plot(row.macro_f1, place, "o" if row.run else "D", color=colour, markersize=4)
        axes.set_yticks(places, labels)
        axes.set(xlabel="macro-F1", ylim=(-heights.sum(), 0))
        axes.grid(axis="x", color="#e5e5e5")
    caption = "Scores with their 95% intervals. Published figures (diamonds) come without one."
    if any(row.sd for row in rows):
        caption += " A dotted line is the deviation over seeds."
    return Figure(caption, svg.getvalue())


def cost(hardware: str, rows: Sequence[Point]) -> Figure:
    svg = io.BytesIO()
    with _axes(3.2, svg) as axes:
        for row in rows:
            point = (row.train_seconds or 0) / 60, row.macro_f1
            axes.plot(*point, "o", color=COLOURS[row.kind], markersize=4)
            axes.annotate(str(row.rank), point, (4, 3), textcoords="offset points")
        axes.set(xlabel="minutes of training", ylabel="macro-F1")
        axes.margins(0.08)
        axes.grid(color="#e5e5e5")
    return Figure(
        f"Quality against cost on {hardware}. Numbers are places in the table.", svg.getvalue()
    )


def confusion(task: str, labels: Sequence[str], matrix: list[list[int]]) -> Figure:
    svg = io.BytesIO()
    counts = np.array(matrix)
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))[:, :-1]
    names = [_label(label, 20) for label in labels]
    with _axes(min(4.6, 2.2 + 0.3 * len(labels)), svg) as axes:
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (gold, predicted), share in np.ndenumerate(shares):
            colour = "white" if share > 0.55 else "black"
            axes.text(predicted, gold, f"{share:.2f}", ha="center", va="center", c=colour, size=8)
        axes.set_xticks(range(len(labels)), names, rotation=40, ha="right")
        axes.set_yticks(range(len(labels)), names)
        axes.set(xlabel="predicted", ylabel="gold")
    return Figure(f"{task}: what each gold label was taken for, as shares.", svg.getvalue())


def reliability(task: str, bins: Sequence[dict[str, Any]]) -> Figure:
    svg = io.BytesIO()
    sure, right, items = ([each[k] for each in bins] for k in ("confidence", "accuracy", "items"))
    with _axes(3.2, svg) as axes:
        axes.plot([0, 1], [0, 1], color="#bbb", linewidth=1)
        axes.scatter(sure, right, 10 + 200 * np.array(items) / max(items), COLOURS["run"])
        axes.set(xlabel="confidence", ylabel="accuracy")
    return Figure(f"{task}: calibration. A larger dot holds more items.", svg.getvalue())


def histogram(lengths: Array, unit: str, mark: int) -> Figure:
    svg = io.BytesIO()
    with _axes(2.8, svg) as axes:
        axes.hist(lengths, bins=40, color=COLOURS["run"])
        axes.axvline(mark, color=COLOURS["imported"], linestyle="--")
        axes.set(xlabel=one_line(unit), ylabel="items")
    return Figure(f"Length of question and answer. The line marks {mark}.", svg.getvalue())
