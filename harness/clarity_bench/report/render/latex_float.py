"""A table of results as LaTeX for a two-column paper. It needs booktabs and graphicx."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from clarity_bench.report.render.tables import CHANGE, latex_text, one_line

# Widths in points: those of an ACL column and page, and about what the parts of a table take.
COLUMN, PAGE = 219, 455
LETTER, MEAN, DEVIATION, NARROWEST_NAME = 4.4, 36, 25, 70


class PrintedScore(NamedTuple):
    """A score as it is printed."""

    mean: str
    deviation: str = ""
    marks: str = ""
    is_best: bool = False


class Heading(NamedTuple):
    group: str
    name: str


def results_table(
    headings: Sequence[Heading],
    rows: Sequence[tuple[str, Sequence[PrintedScore | None]]],
    caption: Sequence[str],
    comments: Sequence[str],
    label: str,
    wide: bool,
) -> str:
    """A float as wide as a column at most, or if `wide`, as the page.

    Where room is short, deviations move under their means and names wrap. If the table is still
    too wide, LaTeX scales it down.
    """
    room = (PAGE if wide else COLUMN) - MEAN * len(headings)
    longest = LETTER * max(len(name) for name, _ in rows)
    has_deviations = any(score and score.deviation for _, printed in rows for score in printed)
    for_deviations = DEVIATION * len(headings) if has_deviations else 0
    is_stacked = room - for_deviations < min(longest, NARROWEST_NAME)
    for_names = max(room if is_stacked else room - for_deviations, NARROWEST_NAME)

    blocks = [_lines(*row, int(for_names / LETTER), is_stacked) for row in rows]
    between = "\n\\addlinespace[2pt]\n" if max(map(len, blocks)) > 1 else "\n"
    align = "l" if has_deviations and not is_stacked else "c"
    environment = "table*" if wide else "table"
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        *(f"% {one_line(comment)}" for comment in comments),
        rf"\begin{{{environment}}}[t]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{@{{}}l{align * len(headings)}}}",
        r"\toprule",
        *_head(headings),
        r"\midrule",
        between.join("\n".join(block) for block in blocks),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\emergencystretch=\linewidth % so that a long name never runs into the margin",
        rf"\caption{{{' '.join(map(_breakable, ' '.join(caption).split()))}}}",
        rf"\label{{{label}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines)


def _head(headings: Sequence[Heading]) -> Iterator[str]:
    groups = [(name, len(list(each))) for name, each in groupby(h.group for h in headings)]
    if len(groups) > 1:
        yield _row("", *(rf"\multicolumn{{{n}}}{{c}}{{{latex_text(name)}}}" for name, n in groups))
        first = 2
        for _, count in groups:
            yield rf"\cmidrule(lr){{{first}-{first + count - 1}}}"
            first += count
    yield _row("System", *(latex_text(heading.name) for heading in headings))


def _lines(
    name: str, printed: Sequence[PrintedScore | None], letters: int, is_stacked: bool
) -> list[str]:
    """The one or more rows of the tabular that a system takes."""
    means = [_mean(score) for score in printed]
    deviations = [_deviation(score) for score in printed]
    if is_stacked:
        scores = [means, deviations] if any(deviations) else [means]
    else:
        scores = [[mean + deviation for mean, deviation in zip(means, deviations, strict=True)]]
    name = one_line(CHANGE.sub(" +", name) if len(name) > letters else name)
    first, *rest = textwrap.wrap(name, letters)
    names = [latex_text(first), *(rf"\enspace {latex_text(part)}" for part in rest)]
    lines = [_row(part or "", *(cells or ())) for part, cells in zip_longest(names, scores)]
    if len(scores) > len(names):
        lines[0] += "[-4pt]"  # a line of nothing but small deviations needs less room
    return lines


def _mean(score: PrintedScore | None) -> str:
    if score is None:
        return "--"
    mean = rf"\textbf{{{score.mean}}}" if score.is_best else score.mean
    if not score.marks:
        return mean
    marks = rf"\textsuperscript{{{latex_text(score.marks)}}}"
    # A mark takes no room, so that the digits stay in line. It stands over a deviation's ±.
    return rf"{mean}\rlap{{{marks}}}"


def _deviation(score: PrintedScore | None) -> str:
    if score is None or not score.deviation:
        return ""
    return rf"$_{{\pm{score.deviation.removeprefix('0')}}}$"


def _row(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _breakable(word: str) -> str:
    """LaTeX can't hyphenate a run's name, so a long word may break after every few letters."""
    parts = re.findall(".{1,8}", word) if len(word) > 20 else [word]
    return r"\allowbreak{}".join(map(latex_text, parts))
