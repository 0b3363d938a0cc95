"""Figures as files."""

from itertools import combinations
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import clarity_bench as cb
from clarity_bench.report.render import plots
from clarity_bench.report.render.picture import STYLE, WIDTH

SAMPLE = "--benchmark", "sample"


def test_a_files_ending_chooses_the_kind_of_picture(bench, sample):
    cb.run_all(["majority", "tfidf"], workspace=sample)
    cases = [
        (["compare"], "board.pdf", b"%PDF"),
        (["compare", "--figure", "cost"], "cost.svg", b"<?xml"),
        (["analyze", "tfidf"], "matrix.png", b"\x89PNG"),
        (["analyze", "tfidf", "--figure", "calibration"], "calibration.svg", b"<?xml"),
    ]
    for words, name, start in cases:
        bench(*words, "--task", "clarity", "-o", name, *SAMPLE)
        assert Path(name).read_bytes().startswith(start)
    assert b"/Type3" not in Path("board.pdf").read_bytes()
    assert "minutes of training" in Path("cost.svg").read_text()


def test_a_figure_that_is_not_there_is_refused_with_those_that_are(bench, sample):
    assert "no figure" in bench.refusal("compare", "-o", "a.pdf", *SAMPLE)
    cb.run("majority", workspace=sample)
    words = "analyze", "majority", *SAMPLE, "--figure"
    assert "confusion" in bench.refusal(*words, "training", "-o", "a.pdf")
    assert "-o" in bench.refusal(*words, "confusion")
    assert not Path("a.pdf").exists()


@pytest.mark.parametrize("count", [2, 25])
def test_the_cost_plots_names_never_overprint_and_its_colours_have_a_legend(count):
    points = [
        plots.Point(f"$x_{n}" + "+long=name" * (n % 7), 0.5, None, origin, False, 60)
        for n, origin in zip(range(count), ["yours", "committed"] * count, strict=False)
    ]
    plot = plots.cost("Title", "a laptop", points)
    figure = Figure(figsize=(WIDTH, plot.height), layout="constrained")
    axes = figure.subplots()
    plot.draw(axes)
    for text in axes.texts:
        text.set(fontsize=STYLE["font.size"], parse_math=False)
    figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in axes.texts]  # without their lines
    assert len(boxes) == count
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert {text.get_text() for text in figure.legends[0].texts} == {"yours", "committed"}
