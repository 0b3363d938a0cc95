"""Test a system against the plugin contract, on a few rows."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from traceback import extract_tb
from typing import Any

import numpy as np

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.base.files import PACKAGE
from clarity_bench.data.split import Example, Split
from clarity_bench.plugin.model import Model, Prediction
from clarity_bench.runs.outputs import decode
from clarity_bench.runs.plan import Plan
from clarity_bench.store.folders import Store

TOLERANCE = 1e-4
PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04\x95", b"\x80\x05\x95")
Predictions = dict[str, Prediction]


def check_contract(plan: Plan) -> list[str]:
    """Give the names of the checks, or raise a `BenchError` that lists the failed ones."""
    system = plan.system
    with TemporaryDirectory() as folder:
        checks = _Checks(plan, Path(folder))
        named: dict[str, Callable[[], object]] = {
            "valid labels and probabilities": lambda: checks.expected,
            "the same result for the same seed": checks.same_seed,
            "save and load, without pickle": checks.save_and_load,
            "independence of order and batch": checks.order_and_batch,
            "empty and very long text": checks.odd_text,
        }
        failures = []
        for name, check in named.items():
            try:
                check()
            except Exception as error:
                failures.append(f"\n  {name}: {_explain(error)}")
                if "expected" not in vars(checks):  # the other checks compare with the first
                    raise BenchError(f"{system.name} fails the contract:{failures[0]}") from error
    if failures:
        raise BenchError(f"{system.name} fails the contract:{''.join(failures)}")
    return list(named)


def _explain(error: Exception) -> str:
    if isinstance(error, BenchError):
        return str(error)
    frames = [
        each
        for each in extract_tb(error.__traceback__)
        if PACKAGE not in Path(each.filename).parents
    ]
    place = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {first_line(error)}{place}"


class _Checks:
    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan, self.folder = plan, folder
        self.job = plan.jobs("train")[0]
        spread = plan.train.examples[:: max(1, len(plan.train) // 6)]
        first, second = spread[0], spread[-1]
        # Neighbours that share a text, which a model might be tempted to read together.
        neighbours = [
            Example(second.question, first.answer, first.full_question),
            Example(first.question, second.answer, first.full_question),
            first,
        ]
        self.examples = [first, *neighbours, *spread[1:]]

    def new_model(self, training: bool = False) -> Model[Any]:
        """With a cache of its own, so that no result is merely remembered."""
        return self.job.new_model(
            Store(Path(mkdtemp(dir=self.folder))), self.plan.device, training=training
        )

    def fit(self) -> Model[Any]:
        model = self.new_model(training=True)
        model.context.scratch.mkdir(parents=True)
        model.fit(self.job.train, self.job.validation)
        model.settings = self.job.settings  # with the decoding settings, which fit never sees
        return model

    @cached_property
    def model(self) -> Model[Any]:
        return self.fit()

    @cached_property
    def expected(self) -> Predictions:
        return self.predict(self.model, self.examples)

    def predict(self, model: Model[Any], examples: Sequence[Example]) -> Predictions:
        inputs = Split(list(map(str, range(len(examples)))), examples, {})
        predictions = decode(self.new_model(), [model.predict(examples)], inputs, self.plan.name)
        for task, (_, chances) in predictions.items():
            if chances is not None and not (
                chances.min() >= 0 and np.allclose(chances.sum(1), 1, atol=TOLERANCE)
            ):
                raise BenchError(f"its probabilities for {task} must be 0 or more, and sum to 1.")
        return predictions

    def compare(self, model: Model[Any], rows: Sequence[int], fault: str) -> None:
        found = self.predict(model, [self.examples[row] for row in rows])
        for task, (labels, chances) in self.expected.items():
            theirs = found[task].probabilities
            if chances is None or theirs is None:
                is_same = np.array_equal(labels[rows], found[task].labels)
            else:
                is_same = np.allclose(chances[rows], theirs, atol=TOLERANCE, rtol=0)
            if not is_same:
                raise BenchError(f"its result for {task} differs {fault}.")

    def same_seed(self) -> None:
        rows = range(len(self.examples))
        self.compare(self.fit(), rows, "between two fits. Draw all chance from settings.seed")

    def save_and_load(self) -> None:
        written = Path(mkdtemp(dir=self.folder))
        self.model.save(written)
        for path in filter(Path.is_file, written.rglob("*")):
            with path.open("rb") as file:
                start = file.read(200)
            if path.suffix != ".safetensors" and (start.startswith(PICKLES) or b".pkl" in start):
                raise BenchError(f"{path.name} is a pickle. Save JSON or safetensors instead.")
        loaded = self.new_model()
        loaded.load(written.rename(self.folder / "moved"))
        self.compare(
            loaded, range(len(self.examples)), "after loading. Save all that predict reads"
        )

    def order_and_batch(self) -> None:
        rows = range(len(self.examples))
        self.compare(self.model, rows[::-1], "when the examples come in reverse")
        for row in rows:
            self.compare(self.model, [row], "when an example comes alone")

    def odd_text(self) -> None:
        long = "We will look at that in due course, naïve as it may seem. " * 500
        texts = [("", ""), ("Why?", ""), ("", "No."), ("Why?", long), (long, "No.")]
        self.predict(
            self.model, [Example(question, answer, question) for question, answer in texts]
        )
