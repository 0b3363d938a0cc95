"""The NLI-gated systems of B&B (Lin and Yu, SemEval-2026 Task 6)."""

from clarity_bench import System, hookimpl
from clarity_nli import settings


@hookimpl
def bench_systems() -> list[System]:
    return [
        System(
            "nli-hierarchical",
            "Gates NLI features into two binary stages (B&B)",
            model="clarity_nli.hierarchical:Hierarchical",
            profiles=settings.HIERARCHICAL,
            tasks=("clarity",),
            search=settings.HIERARCHICAL_SEARCH,
        ),
        System(
            "nli-flat",
            "Adds NLI features to one three-way head",
            model="clarity_nli.flat:Flat",
            profiles=settings.FLAT,
            tasks=("clarity",),
            search=settings.FLAT_SEARCH,
        ),
    ]
