"""What each figure for a paper draws."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.report.render.picture import Plot, wrapped
from clarity_bench.report.render.tables import one_line
from clarity_bench.scoring.counts import ratio

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, GREY, ORANGE = "#1c5bb8", "#556072", "#c26400"
MARKS = {
    "committed": (BLUE, "o"),
    "yours": (ORANGE, "s"),
    "published": (GREY, "D"),
    "annotator": ("#17693c", "^"),
    "": (BLUE, "o"),
}


class Point(NamedTuple):
    """A score, as far as it is drawn."""

    name: str
    macro_f1: float
    bounds: Sequence[float] | None
    origin: str = ""
    over_seeds: bool = False
    """Whether the bounds are a deviation over seeds, not a 95% interval."""
    train_seconds: float | None = None


def _rows(points: Sequence[Point]) -> tuple[list[str], Array, float]:
    """Labels that stand one under another: their texts, their middles, and their whole height."""
    labels = [wrapped(point.name) for point in points]
    heights = np.array([0.1 + 0.14 * len(label.splitlines()) for label in labels])
    return labels, heights.cumsum() - heights / 2, float(heights.sum())


def _mark(axes: "Axes", x: float, y: float, point: Point) -> None:
    colour, shape = MARKS[point.origin]
    axes.plot(x, y, shape, color=colour, markersize=4, label=point.origin, zorder=4)


def _legend(axes: "Axes") -> None:
    """Each label once, under the plot."""
    handles, labels = axes.get_legend_handles_labels()
    if entries := dict(zip(labels, handles, strict=True)):
        axes.figure.legend(entries.values(), entries, loc="outside lower center", ncols=4)


def intervals(title: str, points: Sequence[Point]) -> Plot:
    labels, places, height = _rows(points)

    def draw(axes: "Axes") -> None:
        for place, point in zip(places, points, strict=True):
            if point.bounds:
                style = ":" if point.over_seeds else "-"
                axes.plot(point.bounds, [place, place], style, color=MARKS[point.origin][0])
            _mark(axes, point.macro_f1, place, point)
        caption = "macro-F1, with its 95% interval"
        if any(point.over_seeds for point in points):
            caption += "\n(dotted: the deviation over seeds)"
        axes.set_yticks(places, labels)
        axes.set(xlabel=caption, ylim=(height, 0))
        axes.locator_params("x", nbins=6)
        axes.grid()
        _legend(axes)

    return Plot(title, height + 1.2, draw)


def cost(title: str, hardware: str, points: Sequence[Point]) -> Plot:
    """The names stand in a column, each with a line to its point, so that none covers another."""
    points = sorted(points, key=lambda point: -point.macro_f1)
    labels, packed, needed = _rows(points)
    height = max(needed, 2.2)
    scores = np.array([point.macro_f1 for point in points])
    top, extent = scores[0] + 0.03, scores[0] - scores[-1] + 0.06
    # Each name moves down from its packed place towards its point, and no further than the next.
    wanted = (top - scores) / extent * height - packed
    shifts = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    places = packed + shifts.clip(0, height - needed)

    def draw(axes: "Axes") -> None:
        leader = {"arrowstyle": "-", "color": "#aab", "lw": 0.6, "relpos": (0, 0.5), "shrinkB": 4}
        for label, place, point in zip(labels, places, points, strict=True):
            spot = (point.train_seconds or 0) / 60, point.macro_f1
            _mark(axes, *spot, point)
            column = 1.08, 1 - place / height
            axes.annotate(label, spot, column, "data", "axes fraction", leader, va="center")
        axes.set(xlabel=f"minutes of training\n{wrapped(hardware, 45)}", ylabel="macro-F1")
        axes.set_ylim(top - extent, top)
        axes.grid()
        _legend(axes)

    return Plot(title, height + 1.4, draw)


def confusion(title: str, labels: Sequence[str], matrix: list[list[int]]) -> Plot:
    counts = np.array(matrix)
    columns = [*labels, "invalid"] if counts[:, -1].any() else labels
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))[:, : len(columns)]

    def draw(axes: "Axes") -> None:
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 0.55 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", c=colour)
        names = [wrapped(label, 20) for label in columns]
        axes.set_xticks(range(len(columns)), names, rotation=40, ha="right")
        axes.set_yticks(range(len(labels)), names[: len(labels)])
        axes.set(xlabel="predicted", ylabel="gold")

    return Plot(title, min(4.9, 2.5 + 0.3 * len(labels)), draw)


def calibration(title: str, bins: Sequence[Mapping[str, Any]]) -> Plot:
    sure, right, items = ([each[k] for each in bins] for k in ("confidence", "accuracy", "items"))

    def draw(axes: "Axes") -> None:
        axes.plot([0, 1], [0, 1], color="#bbb", linewidth=1)
        axes.scatter(sure, right, 10 + 200 * np.array(items) / max(items), BLUE)
        axes.set(xlabel="confidence (a larger dot holds more items)", ylabel="accuracy")

    return Plot(title, 3.4, draw)


def training(title: str, curves: Sequence[Mapping[int, float]]) -> Plot:
    def draw(axes: "Axes") -> None:
        for curve in curves:
            axes.plot(list(curve), list(curve.values()), "o-", color=BLUE, markersize=3, alpha=0.8)
        axes.set(xlabel="epoch (a line for each fit)")
        axes.locator_params("x", integer=True)
        axes.grid()

    return Plot(title, 2.4, draw)


def histogram(title: str, lengths: Array, unit: str, mark: int) -> Plot:
    def draw(axes: "Axes") -> None:
        axes.hist(lengths, bins=40, color=BLUE)
        axes.axvline(mark, color=ORANGE, linestyle="--", label=f"{mark} {wrapped(unit)}")
        axes.set(xlabel=one_line(unit), ylabel="items")
        _legend(axes)

    return Plot(title, 3.1, draw)
