"""One distribution over the finest labels, from a product of experts."""

from collections.abc import Iterator

from clarity_bench import System, hookimpl
from clarity_taxonomy.settings import PROFILES, SEARCH


@hookimpl
def bench_systems() -> Iterator[System]:
    yield System(
        "taxonomy",
        "A product of a lexical model and encoders trained on question answering",
        model="clarity_taxonomy.model:Taxonomy",
        profiles=PROFILES,
        search=SEARCH,
        gpu_profile="gpu",
    )
