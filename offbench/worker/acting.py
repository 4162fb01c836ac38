"""What a policy's actions must be."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from offbench.data import Array, FlatSpace
from offbench.errors import AgentError, ContractError
from offbench.worker.wire import NUMERIC_KINDS


def as_numbers(actions: Any, method: str = "act") -> Array:
    try:
        array = np.asarray(actions)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ContractError(
            f"{method}() must return a NumPy array, not a {type(actions).__name__}: {error}"
        ) from None
    if array.dtype.kind not in NUMERIC_KINDS:
        raise ContractError(f"{method}() must return a NumPy array of numbers, not {actions!r:.80}.")
    return array


def checked_actions(actions: Any, count: int, space: FlatSpace, rows: Array | None = None) -> Array:
    """The actions of `rows`, or all, as the simulator takes them: continuous ones are clipped to bounds."""
    array = as_numbers(actions)
    shape = (count, *space.shape) if space.shape else (count,)
    if array.shape != shape:
        raise ContractError(
            f"act() returned shape {array.shape} for {count} observations. For {space} it must be {shape}."
        )
    array = array if rows is None else array[rows]
    if not np.isfinite(array).all():
        raise AgentError("act() returned NaN or infinity.")
    if not isinstance(space, Discrete):
        return np.clip(array, space.low, space.high).astype(np.float32)
    wrong = (array != np.round(array)) | (array < space.start) | (array >= space.start + space.n)
    if wrong.any():
        raise ContractError(f"act() returned {array[wrong][0]}, which is not an action of {space}.")
    return array.astype(np.int64)
