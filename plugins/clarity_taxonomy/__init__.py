"""One distribution over the finest labels, from an encoder and a lexical model together."""

from collections.abc import Iterator

from clarity_bench import System, hookimpl
from clarity_taxonomy.settings import GPU, QUICK, SEARCH


@hookimpl
def bench_systems() -> Iterator[System]:
    yield System(
        "taxonomy",
        "An NLI encoder and a lexical model, decoded through the taxonomy",
        model="clarity_taxonomy.model:Taxonomy",
        profiles={"quick": QUICK, "gpu": GPU},
        search=SEARCH,
        gpu_profile="gpu",
    )
