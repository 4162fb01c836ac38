"""Fitted Q evaluation with a table, where the fit is exact: dynamic programming on the log's own model."""

import numpy as np
from gymnasium.spaces import Discrete

from offbench.data import Array, Data
from offbench.ope.common import Estimate, Fitting, unavailable

RESAMPLES = 200
MAX_UNSUPPORTED = 0.5


class _Model:
    """The Markov chain of a policy, with each transition's probability counted from the log."""

    def __init__(self, data: Data, table: Array, discount: float) -> None:
        assert isinstance(data.observation_space, Discrete)
        assert isinstance(data.action_space, Discrete)
        self.data, self.discount = data, discount
        self.size, actions = table.shape
        states = data.observations - data.observation_space.start
        self.starts = states[data.episode_starts]
        self.episodes = data.episode_numbers
        self.pairs = states * actions + data.actions - data.action_space.start

        # Where the policy takes an action that the log lacks in that state, follow the log instead.
        counts = np.bincount(self.pairs, minlength=table.size).reshape(table.shape)
        visits = counts.sum(1, keepdims=True)
        self.unsupported = (table * (counts == 0)).sum(1)
        self.policy = (table * (counts > 0) + self.unsupported[:, None] * counts / visits.clip(1)).ravel()
        self.never_left = visits[:, 0] == 0

        successors = np.where(
            data.terminations, self.size, data.next_observations - data.observation_space.start
        )
        edges, self.edge_of_row = np.unique(states * (self.size + 1) + successors, return_inverse=True)
        self.sources, self.successors = np.divmod(edges, self.size + 1)

    def solve(self, episode_weights: Array, rewards: Array | None = None) -> float:
        """The value from the start states: of the logged rewards, or of `rewards` for each state."""
        weights = episode_weights[self.episodes]
        shares = self.policy[self.pairs] * weights / np.bincount(self.pairs, weights)[self.pairs]
        probabilities = np.bincount(self.edge_of_row, shares)
        if rewards is None:
            paid = np.bincount(self.edge_of_row, shares * self.data.rewards)
            rewards = np.bincount(self.sources, paid, self.size)
        values = np.zeros(self.size + 1)  # The last is that of a finished episode.
        for _ in range(self.data.horizon):
            ahead = np.bincount(self.sources, probabilities * values[self.successors], self.size)
            updated = rewards + self.discount * np.where(self.never_left, values[:-1], ahead)
            change = np.abs(updated - values[:-1]).max()
            values[:-1] = updated
            if change <= 1e-12 * np.abs(updated).max():
                break
        return float(np.average(values[self.starts], weights=episode_weights))


def tabular_fqe(data: Data, table: Array, fitting: Fitting) -> Estimate:
    model = _Model(data, table, fitting.discount)
    even = np.ones(len(model.starts))
    unsupported_steps = model.solve(even, model.unsupported)
    share = unsupported_steps / model.solve(even, np.ones(model.size))
    if share > MAX_UNSUPPORTED:
        return unavailable(f"{share:.0%} of the policy's steps take an action never logged in that state")
    # The Bayesian bootstrap weights episodes instead of dropping them, so every logged action keeps its data.
    random = np.random.default_rng(fitting.seed)
    resampled = [model.solve(random.exponential(size=len(even))) for _ in range(RESAMPLES)]
    value, (low, high) = model.solve(even), np.quantile(resampled, [0.025, 0.975])
    # An action without data might have paid any reward that the log has seen.
    doubt = unsupported_steps * float(max(data.rewards.max(), 0) - min(data.rewards.min(), 0))
    return {
        "value": value,
        "low": min(float(low), value) - doubt,
        "high": max(float(high), value) + doubt,
        "unsupported": share,
    }
