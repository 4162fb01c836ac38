"""Check the arguments that `evaluate` and `train` share."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

from offbench.errors import InputError
from offbench.ope import ESTIMATORS
from offbench.registry import TRACKS, Task

MAX_SEEDS = 1000
MAX_STEPS = 10**9


def whole_number(name: str, value: object, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise InputError(f"{name} must be a whole number from {lowest} to {highest:,}, not {value!r}.")
    return int(value)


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


def estimators(ope: str | Iterable[str] | None) -> list[str]:
    given = ope.split(",") if isinstance(ope, str) else ope or []
    names = list(dict.fromkeys(name.strip().lower() for name in given))
    if names in (["all"], ["none"]):
        return list(ESTIMATORS) if names == ["all"] else []
    if unknown := [name for name in names if name not in ESTIMATORS]:
        raise InputError(f"There is no estimator {unknown[0]!r}. Give {', '.join(ESTIMATORS)}, all or none.")
    return names
