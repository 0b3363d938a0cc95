"""Plots as a PDF, SVG or PNG file. Matplotlib loads only when one is saved."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from clarity_bench.report.render.tables import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PICTURE_FORMATS: dict[str, dict[str, Any]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}
"""With the metadata to leave out, so that equal figures are equal files."""
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
    "text.parse_math": False,  # a "$" in a name is no formula
    "svg.hashsalt": "clarity-bench",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
WIDTH = 5.2


class Plot(NamedTuple):
    title: str
    height: float
    """In inches."""
    draw: Callable[["Axes"], None]


def picture(plots: Sequence[Plot], format: str) -> bytes:
    """A file that holds the plots, one under another."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    heights = [plot.height for plot in plots]
    file = io.BytesIO()
    with rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # of rare glyphs
        figure = Figure(figsize=(WIDTH, sum(heights)), layout="constrained")
        panels = figure.subfigures(len(plots), squeeze=False, height_ratios=heights)
        for plot, panel in zip(plots, panels.flat, strict=True):
            panel.suptitle(wrapped(plot.title, 60), fontsize=10)
            plot.draw(panel.subplots())
        figure.savefig(file, format=format, dpi=200, metadata=PICTURE_FORMATS[format])
    return file.getvalue()


def wrapped(text: str, width: int = 30) -> str:
    spaced = one_line(text).replace("+", " +")
    return textwrap.fill(spaced, width, max_lines=3, break_on_hyphens=False)
