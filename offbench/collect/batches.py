"""Batches of a Gymnasium space's values, laid out as Minari stores them: arrays, in dicts and tuples."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from offbench.errors import InputError

Array: TypeAlias = NDArray[Any]
Batch: TypeAlias = Any  # An array with one row per value, or a dict or tuple of batches.

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def stack(space: Space[Any], values: Sequence[Any]) -> Batch:
    if isinstance(space, _ARRAY_SPACES):
        return np.array(values, dtype=space.dtype)
    if isinstance(space, spaces.Dict):
        return {key: stack(part, [value[key] for value in values]) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(stack(part, [value[i] for value in values]) for i, part in enumerate(space.spaces))
    raise InputError(f"Observations must be arrays or integers, or a Dict or Tuple of them, not {space}.")


def map_arrays(function: Callable[..., Array], *batches: Batch) -> Batch:
    """Applies `function` to the arrays that stand at the same place in each batch."""
    first = batches[0]
    if isinstance(first, dict):
        return {key: map_arrays(function, *(batch[key] for batch in batches)) for key in first}
    if isinstance(first, tuple):
        return tuple(map_arrays(function, *parts) for parts in zip(*batches, strict=True))
    return function(*batches)


def take(batch: Batch, rows: Array | slice) -> Batch:
    return map_arrays(lambda array: array[rows], batch)


def concatenate(batches: Sequence[Batch]) -> Batch:
    return map_arrays(lambda *arrays: np.concatenate(arrays), *batches)


def features(space: Space[Any], batch: Batch) -> NDArray[np.float32]:
    """`gymnasium.spaces.flatten` for a whole batch. Keys of the batch that `space` lacks are left out."""
    if isinstance(space, spaces.Dict):
        return np.concatenate([features(part, batch[key]) for key, part in space.spaces.items()], axis=1)
    if isinstance(space, spaces.Tuple):
        return np.concatenate([features(*pair) for pair in zip(space.spaces, batch, strict=True)], axis=1)
    if isinstance(space, spaces.Box):
        return np.asarray(batch, dtype=np.float32).reshape(len(batch), -1)
    return np.array([spaces.flatten(space, value) for value in batch], dtype=np.float32)
