"""What each expert of `taxonomy` adds, and what its decision rule gains with several annotators.

    bench run --system taxonomy --profile full
    python benchmarks/experts.py taxonomy@full

A fit keeps its experts' out-of-fold predictions for train, so this trains nothing. With a
fine-tuned expert they cover two of the five folds. The exponents are fitted on the same rows.
"""

import sys
from itertools import combinations

import numpy as np
from tabulate import tabulate

import clarity_bench as cb
from clarity_taxonomy.decision import earnings, expected_counts, fit_prices
from clarity_taxonomy.product import experts_in, fit_exponents, log_likelihoods, product

ANNOTATORS, PANELS = 3, 20
CONCENTRATIONS = 0.5, 2, 5, 20


def likeliest(chances, prior):
    return chances.argmax(axis=1)


def prior_corrected(chances, prior):
    return (chances / prior**0.5).argmax(axis=1)


def expected_f1(chances, prior, annotators=ANNOTATORS):
    prices = fit_prices(chances, annotators)
    return earnings(expected_counts(chances, annotators), prices).argmax(axis=1)


def products(model):
    """A row for each choice of experts, with the decision rule for a single annotator."""
    held_out, tree = model.held_out, model.tree
    labels, experts = held_out["labels"], experts_in(held_out)
    gold = tree.by_task(np.eye(len(model.prior))[labels])
    for names in (
        names for size in range(len(experts)) for names in combinations(experts, size + 1)
    ):
        exponents = fit_exponents({n: held_out[n] for n in ("prior", *names)}, labels, {})
        logs = product(held_out, exponents)
        scores = [
            cb.macro_f1(expected_f1(chances, None, annotators=1), gold[task].argmax(axis=1))
            for task, chances in tree.by_task(np.exp(logs)).items()
        ]
        yield [exponents, -log_likelihoods(logs, labels).mean(), *scores]


def panel(chances, labels, concentration, rng):
    """The real label of each row, and those of made-up annotators who tend to agree with it."""
    weights = concentration * chances + np.eye(chances.shape[1])[labels]
    opinions = np.array([rng.dirichlet(row) for row in weights])
    others = [rng.multinomial(1, opinions).argmax(axis=1) for _ in range(ANNOTATORS - 1)]
    return np.column_stack([labels, *others])


def rules(model):
    """A row for the real labels, and one for each kind of simulated panel."""
    held_out, rng = model.held_out, np.random.default_rng(0)
    chances = np.exp(product(held_out, fit_exponents(held_out, held_out["labels"], {})))
    choices = [rule(chances, model.prior) for rule in (likeliest, prior_corrected, expected_f1)]
    yield ["one real label", *(cb.macro_f1(chosen, held_out["labels"]) for chosen in choices)]
    for concentration in CONCENTRATIONS:
        golds = [panel(chances, held_out["labels"], concentration, rng) for _ in range(PANELS)]
        scores = [np.mean([cb.macro_f1(chosen, gold) for gold in golds]) for chosen in choices]
        yield [f"a panel of concentration {concentration}", *scores]


def main(run="taxonomy@quick"):
    model = cb.load(run).models[0]
    print(f"{run}, on {len(model.held_out['labels']):,} out-of-fold rows of train")
    print(tabulate(products(model), ["exponents", "log loss", *model.tasks], floatfmt=".3f"))
    header = [f"{model.tree.finest.name} against", "likeliest", "prior corrected", "expected F1"]
    print("", tabulate(rules(model), header, floatfmt=".3f"), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
