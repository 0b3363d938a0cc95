"""The chunked multi-head encoder of SG-UniBuc-NLP (Stefan and Nisioi, arXiv:2604.26375)."""

from collections.abc import Iterator

from clarity_bench import System, hookimpl
from clarity_chunked.settings import PROFILES, SEARCH

SYSTEMS = {
    "chunk-maxpool": ("max", "Encodes overlapping windows and takes their maximum (SG-UniBuc)"),
    "chunk-meanpool": ("mean", "Encodes overlapping windows and takes their mean"),
    "first-chunk": ("first", "Encodes the first window only"),
}


@hookimpl
def bench_systems() -> Iterator[System]:
    for name, (pooling, summary) in SYSTEMS.items():
        yield System(
            name,
            summary,
            model="clarity_chunked.model:Chunked",
            profiles={key: each.override({"pooling": pooling}) for key, each in PROFILES.items()},
            search=SEARCH,
        )
