"""The experts, how they are fitted, and how their product becomes labels."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import log_softmax

from clarity_bench import (
    Array,
    Cost,
    Example,
    Model,
    Outputs,
    Prediction,
    Split,
    grouped_folds,
    warn,
)
from clarity_taxonomy.decision import earnings, expected_counts, fit_prices
from clarity_taxonomy.encoder import FineTuned
from clarity_taxonomy.lexicon import Lexicon
from clarity_taxonomy.probe import Probe
from clarity_taxonomy.product import USUAL, experts_in, fit_exponents, product
from clarity_taxonomy.regression import Regression
from clarity_taxonomy.settings import TaxonomySettings
from clarity_taxonomy.tree import Tree

FOLDS = 5
HELD_OUT = "held-out.safetensors"


class Taxonomy(Model[TaxonomySettings]):
    @cached_property
    def tree(self) -> Tree:
        return Tree.of(list(self.tasks.values()))

    @cached_property
    def regressions(self) -> dict[str, Regression]:
        probes = self.settings.probes().items()
        return {"lexicon": Lexicon()} | {
            name: Probe(encoder, depth, self.settings, self.context)
            for name, (encoder, depth) in probes
        }

    def fit(self, train: Split, validation: Split) -> None:
        """Each expert predicts the folds that it hasn't seen, and then learns from all of train.

        Extra rows stay out of the folds, since they may reword the rows that are held out.
        """
        if idle := self.settings.idle():
            warn(f"Only a fine-tuned encoder reads {', '.join(idle)}. Use --profile full.")
        labels, classes = train.labels(self.tree.finest.name), len(self.tree.finest.labels)
        rows = np.flatnonzero([not key.startswith("extra:") for key in train.ids])
        own = train.take(rows)
        folds = grouped_folds(own, min(FOLDS, len(set(own.groups))))
        self.prior, self.learned, logits = self.tree.prior(train), {}, {}
        for name, expert in self.regressions.items():
            described = expert.describe(train.examples)
            logits[name] = expert.out_of_fold(described[rows], labels[rows], classes, folds)
            self.learned[name] = expert.fit(described, labels, classes)
        is_tried = folds < (self.settings.encoder_folds if self.settings.fine_tune else FOLDS)
        if self.settings.fine_tune:
            logits["encoder"] = np.zeros((len(own), classes))
            for fold in np.unique(folds[is_tried]).tolist():
                logits["encoder"][folds == fold] = self._fold_logits(own, validation, folds, fold)
            self.encoder = self._fine_tune(train, validation, "final")
            self.facts |= self.encoder.facts
        self.held_out = self._outputs({name: each[is_tried] for name, each in logits.items()})
        self.held_out["labels"] = labels[rows][is_tried]
        self.facts["exponents"] = fit_exponents(self.held_out, self.held_out["labels"], {})

    def predict(self, examples: Sequence[Example]) -> Outputs:
        """Log probabilities, so that an ensemble's mean is a geometric one."""
        logits = {
            name: expert.logits(expert.describe(examples), self.learned[name])
            for name, expert in self.regressions.items()
        }
        if self.settings.fine_tune:
            logits["encoder"] = self.encoder.logits(examples)
        tuned = self._exponents_and_prices if self.held_out else {}
        return self._outputs(logits) | {k: _rows(v, len(examples)) for k, v in tuned.items()}

    def decode(self, outputs: Outputs) -> dict[str, Prediction]:
        exponents = {
            name: outputs.get(f"{name} exponent", self.settings.exponents().get(name, USUAL[name]))
            for name in experts_in(outputs)
        }
        predictions, finest = {}, self.tree.finest.name
        allowed = np.ones_like(outputs["prior"], dtype=bool)
        for task, chances in self._chances(outputs, exponents).items():
            merit = chances
            if self.settings.decision == "expected_f1":
                counts = expected_counts(chances, self._annotators(task))
                merit = earnings(counts, outputs[f"{task} prices"])
            labels = np.where(allowed if task == finest else True, merit, -np.inf).argmax(axis=1)
            if task != finest and self.settings.consistent:
                allowed &= self.tree.above[task].T[labels] > 0
            predictions[task] = Prediction(labels, chances)
        return predictions

    def save(self, folder: Path) -> None:
        save_file(self.held_out, folder / HELD_OUT)
        for name, learned in self.learned.items():
            save_file(learned | {"prior": self.prior}, folder / f"{name}.safetensors")
        if self.settings.fine_tune:
            self.encoder.save(folder)

    def load(self, folder: Path) -> None:
        if self.settings.fine_tune:
            self.encoder = FineTuned(self.settings, list(self.tasks.values()), self.context)
            self.encoder.load(folder)
        if (folder / HELD_OUT).exists():
            self.held_out = load_file(folder / HELD_OUT)
            self.learned = {n: load_file(folder / f"{n}.safetensors") for n in self.regressions}
        else:  # a fit of format 1, whose exponents come from `calibrate`
            self.held_out, self.learned = {}, {"lexicon": self.encoder.stats}
        self.prior = self.learned["lexicon"]["prior"]

    def calibrate(self, outputs: Outputs, validation: Split) -> dict[str, Any]:
        """Only for fits that hold no out-of-fold predictions."""
        if "lexicon exponent" in outputs:
            return {}
        labels = validation.labels(self.tree.finest.name)
        found = fit_exponents(outputs, labels, self.settings.exponents())
        return {f"{name}_weight": power for name, power in found.items()}

    def estimate(self, examples: Sequence[Example]) -> Cost:
        def training(**changes: object) -> Cost:
            settings = self.settings.override(changes)
            return FineTuned(settings, list(self.tasks.values()), self.context).estimate(examples)

        one_epoch = {"epochs": 1, "windows": 1, "frozen_layers": 0, "encoder_layers": None}
        encoders = [encoder for encoder, _ in self.settings.probes().values()]
        reading = sum(training(encoder=each, **one_epoch).seconds / 3 for each in encoders)
        if not self.settings.fine_tune:
            return Cost(0, 0, feature_seconds=reading)
        cost, fits = training(), 1 + self.settings.encoder_folds * (1 - 1 / FOLDS)
        return cost._replace(seconds=fits * cost.seconds, feature_seconds=reading)

    @cached_property
    def _exponents_and_prices(self) -> Outputs:
        """Both follow from the out-of-fold predictions, for today's decoding settings."""
        held_out = self.held_out
        exponents = fit_exponents(held_out, held_out["labels"], self.settings.exponents())
        found = {f"{name} exponent": np.array([power]) for name, power in exponents.items()}
        for task, chances in self._chances(held_out, exponents).items():
            found[f"{task} prices"] = fit_prices(chances, self._annotators(task))
        return found

    def _chances(self, outputs: Outputs, exponents: dict[str, Any]) -> dict[str, Array]:
        """Each task's probabilities, the finest last. Each is corrected by its own prior."""
        priors, found = self.tree.by_task(np.exp(outputs["prior"])), {}
        for task, chances in self.tree.by_task(np.exp(product(outputs, exponents))).items():
            lifted = chances / np.maximum(priors[task], 1e-12) ** self.settings.prior_correction
            found[task] = lifted / lifted.sum(axis=1, keepdims=True)
        return found

    def _annotators(self, task: str) -> int:
        """A derived task is scored against one label, the annotators' majority."""
        return 1 if self.tasks[task].derived_from else self.settings.annotators

    def _outputs(self, logits: dict[str, Array]) -> Outputs:
        outputs = {name: log_softmax(each, axis=1) for name, each in logits.items()}
        return outputs | {"prior": _rows(np.log(self.prior), len(logits["lexicon"]))}

    def _fine_tune(self, train: Split, validation: Split, name: str) -> FineTuned:
        context = replace(self.context, scratch=self.context.scratch / name, extra_seconds=0.0)
        context.scratch.mkdir(parents=True, exist_ok=True)
        encoder = FineTuned(self.settings, list(self.tasks.values()), context)
        encoder.fit(train, validation)
        self.context.extra_seconds += context.extra_seconds
        return encoder

    def _fold_logits(self, train: Split, validation: Split, folds: Array, fold: int) -> Array:
        """Of the fold's rows, by an encoder tuned on the others. They outlive an interruption."""
        others, own = (train.take(np.flatnonzero(rows)) for rows in (folds != fold, folds == fold))

        def compute() -> dict[str, Any]:
            started = time.monotonic()
            logits = self._fine_tune(others, validation, f"fold-{fold}").logits(own.examples)
            return {"logits": logits.tolist(), "seconds": time.monotonic() - started}

        with self.context.untimed():
            kept = replace(self.context, cache=self.context.scratch).remember(fold, compute)
        self.context.extra_seconds += kept["seconds"]
        return np.array(kept["logits"])


def _rows(array: Array, count: int) -> Array:
    """The same for each of this many examples."""
    return np.repeat(array[None], count, axis=0)
