"""A fixed log of transitions."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from offbench.data.spaces import DataError, FlatSpace, describe

Array: TypeAlias = NDArray[Any]


class Episode(NamedTuple):
    """T steps with their T + 1 observations, already flat. One that did not terminate was cut short."""

    observations: Array
    actions: Array
    rewards: Array
    terminated: bool
    log_probs: Array | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """Read-only arrays of one length, in episode order.

    Each episode's last row is marked in `terminations` or in `truncations`, never in both. Discrete
    observations and actions are 1-D int64, the others 2-D float32 in the task's own units.
    """

    observations: Array
    actions: Array
    rewards: Array
    next_observations: Array
    terminations: Array
    truncations: Array
    timesteps: Array
    log_probs: Array | None
    horizon: int
    observation_space: FlatSpace
    action_space: FlatSpace

    def __post_init__(self) -> None:
        for array in self.arrays().values():
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return (
            f"Data({len(self):,} steps, {len(self.episode_starts):,} episodes, horizon {self.horizon}, "
            f"observations {self.observation_space}, actions {self.action_space})"
        )

    @property
    def episode_starts(self) -> Array:
        """The row at which each episode begins."""
        return np.flatnonzero(self.timesteps == 0)

    @property
    def episode_lengths(self) -> Array:
        lengths: Array = np.diff(self.episode_starts, append=len(self))
        return lengths

    @property
    def episode_numbers(self) -> Array:
        """For each row, the episode that it belongs to."""
        return np.asarray(np.cumsum(self.timesteps == 0) - 1)

    @property
    def initial_observations(self) -> Array:
        observations: Array = self.observations[self.episode_starts]
        observations.flags.writeable = False
        return observations

    def episode_returns(self, *, discount: float = 1, within_horizon: bool = True) -> Array:
        counted = self.timesteps < self.horizon if within_horizon else True
        paid = self.rewards if discount == 1 else self.rewards * discount**self.timesteps
        return np.add.reduceat(np.where(counted, paid, 0), self.episode_starts, dtype=np.float64)

    def select_episodes(self, numbers: Array) -> Self:
        """A copy with only these episodes, in their old order."""
        return self.select_rows(np.isin(self.episode_numbers, numbers))

    def select_rows(self, rows: Array, timesteps: Array | None = None) -> Self:
        """A copy with these runs from episodes' starts. Other `timesteps` cut the log into other episodes."""
        columns: dict[str, Any] = {name: array[rows] for name, array in self.arrays().items()}
        if timesteps is not None:
            columns["timesteps"] = timesteps[rows]
        ends = np.roll(columns["timesteps"] == 0, -1)
        columns["truncations"] |= ends & ~columns["terminations"]
        return replace(self, **columns)

    def arrays(self) -> dict[str, Array]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def header(self) -> dict[str, Any]:
        """Everything but the arrays, as JSON."""
        return {
            "horizon": self.horizon,
            "observation_space": describe(self.observation_space),
            "action_space": describe(self.action_space),
        }

    def fingerprint(self) -> str:
        """The SHA-256 of all that an agent is given. It does not depend on the format of the source."""
        digest = hashlib.sha256(json.dumps(self.header(), sort_keys=True).encode())
        for name, array in self.arrays().items():
            digest.update(f"{name} {array.dtype} {array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @classmethod
    def from_episodes(
        cls, episodes: Iterable[Episode], observation_space: FlatSpace, action_space: FlatSpace, horizon: int
    ) -> Self:
        kept = []
        for number, episode in enumerate(episodes):
            _check(episode, f"Episode {number}", observation_space, action_space)
            kept.append(episode)
        if not kept:
            raise DataError("The log has no episodes.")
        lengths = np.array([len(episode.rewards) for episode in kept])
        ends = np.cumsum(lengths)
        terminations, truncations = np.zeros((2, ends[-1]), dtype=bool)
        terminations[ends - 1] = [episode.terminated for episode in kept]
        truncations[ends - 1] = ~terminations[ends - 1]
        log_probs = [episode.log_probs for episode in kept if episode.log_probs is not None]
        return cls(
            observations=_join([e.observations[:-1] for e in kept], observation_space),
            actions=_join([e.actions for e in kept], action_space),
            rewards=np.concatenate([e.rewards for e in kept], dtype=np.float32),
            next_observations=_join([e.observations[1:] for e in kept], observation_space),
            terminations=terminations,
            truncations=truncations,
            timesteps=np.arange(ends[-1]) - np.repeat(ends - lengths, lengths),
            log_probs=np.concatenate(log_probs, dtype=np.float32) if len(log_probs) == len(kept) else None,
            horizon=horizon,
            observation_space=observation_space,
            action_space=action_space,
        )


def _join(parts: list[Array], space: FlatSpace) -> Array:
    return np.concatenate(parts, dtype=np.int64 if isinstance(space, Discrete) else np.float32)


def _check(episode: Episode, name: str, observation_space: FlatSpace, action_space: FlatSpace) -> None:
    steps = len(episode.actions)
    if steps == 0:
        raise DataError(f"{name} has no steps.")
    for what, values, rows, space in [
        ("observations", episode.observations, steps + 1, observation_space),
        ("actions", episode.actions, steps, action_space),
        ("rewards", episode.rewards, steps, None),
        ("log-probabilities", episode.log_probs, steps, None),
    ]:
        if values is None:
            continue
        if len(values) != rows:
            raise DataError(f"{name} has {len(values)} {what} for {steps} actions; it needs {rows}.")
        shape = () if space is None else space.shape
        if values.shape[1:] != shape:
            raise DataError(f"{name} has {what} of shape {values.shape[1:]}, not {shape}.")
        if not (finite := np.isfinite(values)).all():
            raise DataError(
                f"{name} has NaN or infinity in its {what}, at step {np.argwhere(~finite)[0, 0]}."
            )
        if isinstance(space, Discrete):
            outside = np.flatnonzero((values < space.start) | (values >= space.start + space.n))
            if len(outside):
                raise DataError(f"{name} has {what} outside {space}, at step {outside[0]}.")
