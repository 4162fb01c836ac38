"""What every estimator takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from offbench.data import Array

Estimate = dict[str, Any]


@dataclass(frozen=True)
class Answers:
    """What a policy said when asked. An estimator needs nothing more of it."""

    table: Array | None = None
    """For discrete states and actions: how often it takes each action in each state. Otherwise the rest."""
    rows: Array | None = None
    next_actions: Array | None = None
    """Its action at the next observation of each of `rows`."""
    start_rows: Array | None = None
    start_actions: Array | None = None


@dataclass(frozen=True)
class Fitting:
    discount: float
    seed: int = 0
    device: str = "cpu"
    steps: int | None = None
    """Updates, for an estimator that trains. By default they grow with the horizon."""
    on_progress: Callable[[int, int], None] | None = None


def unavailable(reason: str) -> Estimate:
    return {"unavailable": reason}


def discounted_steps(discount: float, steps: Any) -> Any:
    """1 + discount + discount² + ..., over `steps` terms."""
    return steps if discount == 1 else (1 - discount**steps) / (1 - discount)
