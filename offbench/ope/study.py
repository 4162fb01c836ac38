"""The question that is put to a log, and all that follows from it whatever the policy."""

import hashlib
import math
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from gymnasium.spaces import Discrete

from offbench.data import Array, Data
from offbench.data.store import write_whole
from offbench.errors import InputError
from offbench.ope.finding import UnavailableError

MAX_ROWS = 250_000
"""Of a log that is not tabular. The policy is asked once about each."""
MAX_CUT_SHARE = 0.01
MIN_BLOCKS = 16

T = TypeVar("T")
_remembered: WeakKeyDictionary[Data, dict[str, Any]] = WeakKeyDictionary()


def discounted_steps(discount: float, steps: Any) -> Any:
    """1 + discount + discount² + ..., over `steps` terms."""
    return steps if discount == 1 else (1 - discount**steps) / (1 - discount)


@dataclass(frozen=True, eq=False)
class Study:
    data: Data
    discount: float
    held_out: bool = False
    """The policy was neither trained nor chosen on these episodes."""
    starts: Array | None = None
    """A mask of the episodes that begin as the policy's will. By default all do."""
    seed: int = 0
    device: str = "cpu"
    steps: int | None = None
    """Updates of the networks of `fqe`. By default they grow with the horizon."""
    cache: Path | None = None
    """A folder, of this data alone, that keeps fitted models for other processes."""
    on_progress: Callable[[int, int], None] = lambda done, total: None

    def __post_init__(self) -> None:
        if not 0 < self.discount <= 1:
            raise InputError(f"The discount must be above 0 and at most 1, not {self.discount!r}.")
        if self.starts is not None and np.shape(self.starts) != self.data.episode_starts.shape:
            raise InputError(
                f"starts must have one entry for each of {len(self.data.episode_starts)} episodes."
            )

    @property
    def tabular(self) -> bool:
        return isinstance(self.data.observation_space, Discrete) and self.discrete_actions

    @property
    def discrete_actions(self) -> bool:
        return isinstance(self.data.action_space, Discrete)

    @cached_property
    def has_deadline(self) -> bool:
        """Whether it is the clock that terminates episodes, so that a step's number is part of its state."""
        data = self.data
        at_horizon = data.terminations[data.timesteps == data.horizon - 1]
        is_common = at_horizon.sum() > max(1, 0.05 * data.terminations.sum())
        return bool(
            data.horizon > 1 and at_horizon.all() and is_common and data.timesteps.max() < data.horizon
        )

    def reach(self, negligible: float) -> int:
        """The horizon, or the step at which the discount has become `negligible` if that is sooner."""
        steps = math.log(negligible) / math.log(self.discount) if self.discount < 1 else self.data.horizon
        return min(self.data.horizon, math.ceil(steps))

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest discounted return that the logged rewards allow."""
        data, ends = self.data, []
        last, earlier = data.rewards[data.terminations], data.rewards[~data.terminations]
        for extreme in (np.min, np.max):
            step = float(extreme(earlier)) if len(earlier) else 0.0
            ends += [step * discounted_steps(self.discount, data.horizon)] if len(earlier) else []
            for before in (0, data.horizon - 1) if len(last) else ():
                paid = step * discounted_steps(self.discount, before)
                ends.append(paid + self.discount**before * float(extreme(last)))
        return min(ends), max(ends)

    @cached_property
    def start_rows(self) -> Array:
        """Of `data`."""
        rows = self.data.episode_starts
        rows = rows if self.starts is None else rows[np.asarray(self.starts, dtype=bool)]
        if not len(rows):
            raise UnavailableError("no logged episode begins as the evaluation's do")
        return rows

    @cached_property
    def rows(self) -> Array:
        """The rows of `data` that are used: all that fit the cap, as runs from episodes' starts."""
        data = self.data
        if self.tabular or len(data) <= MAX_ROWS:
            return np.arange(len(data))
        lengths = data.episode_lengths
        longest = max(min(data.horizon, MAX_ROWS // MIN_BLOCKS), MAX_ROWS // len(lengths))
        order = np.random.default_rng(0).permutation(len(lengths))
        chosen = np.zeros(len(lengths), dtype=bool)
        chosen[order[np.cumsum(lengths.clip(max=longest)[order]) <= MAX_ROWS]] = True
        return np.flatnonzero(chosen[data.episode_numbers] & (data.timesteps < longest))

    @cached_property
    def log(self) -> Data:
        """Those rows."""
        return self.data if len(self.rows) == len(self.data) else self.data.select_rows(self.rows)

    @cached_property
    def blocks(self) -> Array:
        """For each row of `log`, the number of its independent part: its episode, unless those are few."""
        if len(self.log.episode_starts) >= MIN_BLOCKS:
            return self.log.episode_numbers
        return np.asarray(np.cumsum(self.log.timesteps % max(1, len(self.log) // (4 * MIN_BLOCKS)) == 0) - 1)

    @cached_property
    def halves(self) -> Array:
        """Four masks over the rows of `log`: a half of its blocks, the other half, and another such pair."""
        random, count = np.random.default_rng(0), self.blocks[-1] + 1
        first, second = (random.permutation(count)[self.blocks] % 2 == 0 for _ in range(2))
        return np.stack([first, ~first, second, ~second])

    def whole_episodes(self, of: Data, rows: Array) -> Array:
        """A mask of the episodes that show a return from the start states. `of` is these `rows` of `data`."""
        starts, lengths = of.episode_starts, of.episode_lengths
        wanted = np.isin(rows[starts], self.start_rows)
        whole: Array = wanted & (of.terminations[starts + lengths - 1] | (lengths >= self.reach(1e-3)))
        # Leaving out the episodes that were cut favours short ones, so only a few may be.
        if not whole.any() or wanted.sum() - whole.sum() > max(1, MAX_CUT_SHARE * wanted.sum()):
            raise UnavailableError(
                f"it needs whole episodes, and {wanted.sum() - whole.sum():,} of {wanted.sum():,} are "
                "fragments that stop before the horizon"
            )
        return whole

    def logged_returns(self) -> Array:
        data = self.data
        returns = data.episode_returns(discount=self.discount)
        return np.asarray(returns[self.whole_episodes(data, np.arange(len(data)))])

    @property
    def terms(self) -> str:
        """Names what, beside the data, the behaviour's value depends on."""
        return f"{self.discount}-{self.steps}-{hashlib.sha256(self.start_rows.tobytes()).hexdigest()[:16]}"

    def once(self, name: str, make: Callable[[], T]) -> T:
        """For work that depends on nothing but the data and `name`."""
        known = _remembered.setdefault(self.data, {})
        if name not in known:
            known[name] = make() if self.cache is None else _kept(self.cache / name, make)
        return cast(T, known[name])


def _kept(path: Path, make: Callable[[], Any]) -> Any:
    from filelock import FileLock

    with FileLock(f"{path}.lock"):
        if not path.exists():
            write_whole(path, pickle.dumps(make()))
    return pickle.loads(path.read_bytes())
