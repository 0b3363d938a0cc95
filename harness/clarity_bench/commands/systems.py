"""`bench systems`: what is installed."""

from clarity_bench.plugin import registry
from clarity_bench.plugin.system import System


def systems() -> list[System]:
    """Every installed system, by name."""
    return registry.systems()
