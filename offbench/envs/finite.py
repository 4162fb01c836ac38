"""An MDP given by its tables: exact values, and fresh logs, against which to test an estimator."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from offbench.data import Array, Data


def _draw(cumulative: Array, random: np.random.Generator) -> Array:
    return np.asarray((cumulative <= random.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(1))


class TablePolicy:
    """A row of action probabilities for each discrete state."""

    def __init__(self, probabilities: Array) -> None:
        self.probabilities, self.cumulative = probabilities, probabilities.cumsum(1)
        self.reset(0, 0)

    def sample(self, observations: Any, rng: np.random.Generator) -> Array:
        return _draw(self.cumulative[observations], rng)

    def reset(self, count: int, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def act(self, observations: Array) -> Array:
        return self.sample(observations, self._random)

    def log_prob(self, observations: Any, actions: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.probabilities[observations, actions]))


@dataclass(frozen=True, eq=False)
class FiniteMDP:
    starts: Array
    moves: Array
    """Probabilities by state, action and successor. `rewards` has the same shape."""
    rewards: Array
    terminal: Array
    """A mask of the states that end an episode."""
    horizon: int
    discount: float

    @cached_property
    def _mean_rewards(self) -> Array:
        return np.asarray((self.moves * self.rewards).sum(-1))

    @cached_property
    def _cumulative_moves(self) -> Array:
        return self.moves.cumsum(-1)

    def state_values(self, table: Array) -> Array:
        """Of the policy with this table of probabilities, with the whole horizon ahead."""
        moves, rewards = np.einsum("sa,san->sn", table, self.moves), (table * self._mean_rewards).sum(1)
        values = np.zeros(len(moves))
        for _ in range(self.horizon):
            values = np.where(self.terminal, 0, rewards + self.discount * moves @ values)
        return values

    def value(self, table: Array) -> float:
        return float(self.starts @ self.state_values(table))

    def log(self, table: Array, episodes: int, seed: int) -> Data:
        random, steps = np.random.default_rng(seed), list[Array]()
        live, states = np.arange(episodes), random.choice(len(self.starts), episodes, p=self.starts)
        while len(live) and len(steps) < self.horizon:
            actions = _draw(table[states].cumsum(1), random)
            successors = _draw(self._cumulative_moves[states, actions], random)
            steps.append(np.stack([live, np.full_like(live, len(steps)), states, actions, successors]))
            live, states = live[~self.terminal[successors]], successors[~self.terminal[successors]]
        rows = np.concatenate(steps, axis=1)
        _, timesteps, states, actions, successors = rows.take(np.argsort(rows[0], kind="stable"), axis=1)
        return Data(
            observations=states,
            actions=actions,
            rewards=self.rewards[states, actions, successors].astype(np.float32),
            next_observations=successors,
            terminations=self.terminal[successors],
            truncations=~self.terminal[successors] & (timesteps == self.horizon - 1),
            timesteps=timesteps,
            log_probs=np.log(table[states, actions]).astype(np.float32),
            horizon=self.horizon,
            observation_space=Discrete(table.shape[0]),
            action_space=Discrete(table.shape[1]),
        )

    @classmethod
    def random(cls, seed: int, states: int = 6, actions: int = 3, horizon: int = 8) -> "FiniteMDP":
        """The last state is terminal."""
        random, terminal = np.random.default_rng(seed), np.arange(states) == states - 1
        moves = random.dirichlet(np.where(terminal, 0.2, 0.5), (states, actions))
        rewards = random.normal(size=(states, actions, 1)) + random.normal(size=moves.shape)
        return cls(~terminal / (states - 1), moves, rewards, terminal, horizon, 0.95)
