"""One flat form for observations and actions, shared by the data and the simulator."""

from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

FlatSpace: TypeAlias = "spaces.Discrete[Any] | spaces.Box"


class DataError(ValueError):
    """A log that cannot be used. The message names the cause."""


def _members(space: "spaces.Dict | spaces.Tuple[Any]") -> list[tuple[Any, spaces.Space[Any]]]:
    # Sorted, because a stored space and a live one may list their keys in different orders.
    return sorted(space.spaces.items()) if isinstance(space, spaces.Dict) else list(enumerate(space.spaces))


def _bounds(space: spaces.Space[Any]) -> NDArray[Any]:
    match space:
        case spaces.Box():
            return np.stack([space.low.ravel(), space.high.ravel()])
        case spaces.Discrete():
            return np.array([[space.start], [space.start + space.n - 1]])
        case spaces.MultiDiscrete():
            return np.stack([space.start.ravel(), (space.start + space.nvec - 1).ravel()])
        case spaces.MultiBinary():
            return np.repeat([[0], [1]], np.prod(space.shape), axis=1)
        case spaces.Dict() | spaces.Tuple():
            return np.concatenate([_bounds(member) for _, member in _members(space)], axis=1)
    raise DataError(f"offbench takes observations made of numbers, not {space}.")


def flat_space(space: spaces.Space[Any]) -> FlatSpace:
    """A discrete space stays as it is; any other becomes a float32 vector."""
    if isinstance(space, spaces.Discrete):
        return space
    largest = np.finfo(np.float32).max
    bounds = _bounds(space).astype(np.float64)
    low, high = np.where(np.abs(bounds) > largest, np.copysign(np.inf, bounds), bounds).astype(np.float32)
    return spaces.Box(low, high)


def flat_action_space(space: spaces.Space[Any]) -> FlatSpace:
    if not isinstance(space, spaces.Discrete | spaces.Box):
        raise DataError(f"offbench takes Discrete or Box actions, not {space}.")
    return flat_space(space)


def _columns(space: spaces.Space[Any], batch: Any) -> NDArray[np.float32]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return np.concatenate([_columns(member, batch[key]) for key, member in _members(space)], axis=1)
    values = np.asarray(batch, dtype=np.float32)
    return values.reshape(len(values), int(np.prod(values.shape[1:])))


def flatten(space: spaces.Space[Any], batch: Any) -> NDArray[Any]:
    """Turn a batch of `space`, as Minari and vector environments lay it out, into one of `flat_space`."""
    if isinstance(space, spaces.Discrete):
        return np.asarray(batch, dtype=np.int64).reshape(-1)
    return _columns(space, batch)


def describe(space: FlatSpace) -> dict[str, Any]:
    """The space as JSON."""
    if isinstance(space, spaces.Discrete):
        return {"n": int(space.n), "start": int(space.start)}
    return {"low": space.low.tolist(), "high": space.high.tolist()}


def rebuild(description: dict[str, Any]) -> FlatSpace:
    if "n" in description:
        return spaces.Discrete(description["n"], start=description["start"])
    low, high = np.array([description["low"], description["high"]], dtype=np.float32)
    return spaces.Box(low, high)
