"""Check the arguments that `evaluate` and `train` share."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

from offbench.errors import InputError
from offbench.registry import TRACKS, Task

MAX_SEEDS = 1000
MAX_STEPS = 10**9


def whole_number(name: str, value: object, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise InputError(f"{name} must be a whole number from {lowest} to {highest:,}, not {value!r}.")
    return int(value)


def seeds(given: int | Sequence[int]) -> list[int]:
    """A count, or the seeds themselves."""
    if not isinstance(given, Sequence) or isinstance(given, str):
        return list(range(whole_number("seeds", given, 1, MAX_SEEDS)))
    whole_number("The count of seeds", len(given), 1, MAX_SEEDS)
    return list(dict.fromkeys(whole_number("A seed", seed, 0, 2**32 - 1) for seed in given))


def limit(name: str, value: object) -> float | None:
    if value is None:
        return None
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a number above zero, not {value!r}.")
    return float(value)


def budget(task: Task, track: str, steps: int | None) -> int:
    if track not in TRACKS:
        raise InputError(f"The track is {' or '.join(TRACKS)}, not {track!r}.")
    return task.steps[track] if steps is None else whole_number("steps", steps, 1, MAX_STEPS)
