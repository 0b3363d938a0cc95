"""What an error analysis adds to a run's scores, as JSON."""

from collections.abc import Mapping
from math import isfinite

from clarity_bench.base.arrays import Array
from clarity_bench.data.split import Split
from clarity_bench.report.slices import WORDS, annotations, built_in_slices
from clarity_bench.scoring import diagnostics
from clarity_bench.scoring.diagnostics import Figures, Slices
from clarity_bench.store.record import Record
from clarity_bench.store.run import Run

COUNTING_RULE = (
    "An item counts under the predicted label if that is one of its gold labels, "
    "and otherwise under its most frequent gold label."
)


def confidence(run: Run, task: str) -> Array:
    return diagnostics.confidence(*run.items.predictions[task])


def diagnose(run: Run, task: str, data: Split | None, columns: Mapping[str, Slices]) -> Figures:
    score, sure, votes = run.scores[task], confidence(run, task), annotations(run, task)
    bins, error = diagnostics.calibration(score, sure)
    slices = {
        name: diagnostics.by_slice(score, each)
        for name, each in {**built_in_slices(run, task, data), **columns}.items()
    }
    return {
        "classes": diagnostics.by_class(score, sure),
        "confidence_when_right": diagnostics.mean(sure[score.right]),
        "confidence_when_wrong": diagnostics.mean(sure[~score.right]),
        "confusion": diagnostics.confusion(score),
        "agreement": [] if votes is None else diagnostics.by_agreement(score, votes),
        "against_other_annotators": diagnostics.against_others(score),
        "calibration": bins,
        "calibration_error": error,
        "by_length": [
            {
                "answer_words": each["value"],
                **{k: each[k] for k in ("items", "macro_f1", "accuracy")},
            }
            for each in slices.get(WORDS, ())
        ],
        "slices": slices,
    }


def training_curves(record: Record) -> dict[str, list[dict[int, float]]]:
    """For each figure that training reports, each fit's value by epoch."""
    curves: dict[str, dict[int, dict[int, float]]] = {}
    for place, fit in enumerate(record.fits):
        epochs = fit.get("epochs")
        for epoch, figures in enumerate(epochs if isinstance(epochs, list) else (), 1):
            for name, value in figures.items() if isinstance(figures, dict) else ():
                if isinstance(value, float) and isfinite(value):
                    curves.setdefault(name, {}).setdefault(place, {})[epoch] = value
    return {name: list(fits.values()) for name, fits in curves.items()}
