"""The tokens that a process has spent on one model, over all its fits and calls."""

from functools import cache
from threading import Lock

from clarity_bench import BenchError


class Budget:
    def __init__(self, tokens: int | None) -> None:
        self.tokens, self.spent, self.has_stopped_a_run = tokens, 0, False
        self._lock = Lock()

    def spend(self, tokens: int) -> None:
        with self._lock:
            self.spent += tokens

    def check(self) -> None:
        if self.tokens is not None and self.spent >= self.tokens:
            self.has_stopped_a_run = True
            raise BenchError(
                f"The budget of {self.tokens:,} tokens is used up. The replies so far "
                "stay, and the same command goes on from them with the budget anew."
            )


def shared_budget(endpoint: str, model: str, tokens: int | None) -> Budget:
    """Folds, seeds and the batches of a file share it, until it has stopped a run."""
    budget = _kept(endpoint, model, tokens)
    if budget.has_stopped_a_run:
        budget.spent, budget.has_stopped_a_run = 0, False
    return budget


@cache
def _kept(endpoint: str, model: str, tokens: int | None) -> Budget:
    return Budget(tokens)
