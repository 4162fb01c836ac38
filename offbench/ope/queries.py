"""Ask a policy what it would do in the logged states. Each answer serves every estimator."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from offbench.data import Array
from offbench.ope.finding import UnavailableError
from offbench.ope.study import MAX_ROWS, Study
from offbench.worker.acting import checked_actions

START_QUERIES = 2048
QUERIES_PER_STATE = 2048
BATCH = 2048


class Answers:
    def __init__(self, study: Study, policy: Any) -> None:
        # One that `load_policy` has taught a table's words still has a side that takes the data's arrays.
        self.study, self.policy = study, getattr(policy, "on_arrays", policy)

    def _in_batches(self, ask: Callable[..., Array], purpose: int, *columns: Array) -> Array:
        if hasattr(self.policy, "observe"):
            raise UnavailableError(
                "the policy depends on history, and this needs its action from a state alone"
            )
        # A stream for each purpose, so that no estimate depends on which others were asked for.
        random, parts = np.random.default_rng([self.study.seed, purpose]), []
        for first in range(0, len(columns[0]), BATCH):
            batch = [column[first : first + BATCH] for column in columns]
            if hasattr(self.policy, "reset"):
                self.policy.reset(len(batch[0]), int(random.integers(2**31)))
            parts.append(ask(*batch))
        return np.concatenate(parts)

    def act(self, observations: Array) -> Array:
        return checked_actions(self.policy.act(observations), len(observations), self.study.data.action_space)

    def _log_prob(self, observations: Array, actions: Array) -> Array:
        answer = np.asarray(self.policy.log_prob(observations, actions))
        if answer.shape != (len(actions),) or answer.dtype.kind != "f" or not (answer < np.inf).all():
            raise UnavailableError("the policy's log_prob() does not give one number for each action")
        return answer.astype(np.float64)

    @cached_property
    def actions(self) -> Array:
        """One at each observation of the log."""
        return self._in_batches(self.act, 0, self.study.log.observations)

    @cached_property
    def next_actions(self) -> Array:
        log, actions = self.study.log, np.roll(self.actions, -1, axis=0)
        if log.truncations.any():
            actions[log.truncations] = self._in_batches(self.act, 1, log.next_observations[log.truncations])
        return actions

    @cached_property
    def starts(self) -> tuple[Array, Array]:
        """Start states, each as often as the others, and an action in each."""
        rows = np.random.default_rng(self.study.seed).permutation(self.study.start_rows)[: 4 * START_QUERIES]
        observations = self.study.data.observations[np.tile(rows, max(1, START_QUERIES // len(rows)))]
        return observations, self._in_batches(self.act, 2, observations)

    @cached_property
    def log_probs(self) -> Array | None:
        """Of the logged actions, if the policy states them. One that does not sample has none to state."""
        log = self.study.log
        probe = log.observations[np.linspace(0, len(log) - 1, BATCH).astype(int)]
        if not hasattr(self.policy, "log_prob"):
            return None
        first, second = np.split(self._in_batches(self.act, 3, np.concatenate([probe, probe])), 2)
        if np.allclose(first, second, rtol=1e-5, atol=0):
            return None
        return self._in_batches(self._log_prob, 4, log.observations, log.actions)

    @cached_property
    def table(self) -> Array:
        """For discrete states and actions: the probability of each action in each state of the log."""
        data = self.study.data
        states, actions = data.observation_space, data.action_space
        assert isinstance(states, Discrete)
        assert isinstance(actions, Discrete)
        seen = np.union1d(data.observations, data.next_observations[~data.terminations])
        repeats = int(np.clip(MAX_ROWS // len(seen), 1, QUERIES_PER_STATE))
        asked, table = np.tile(seen, repeats), np.zeros((states.n, actions.n))
        np.add.at(table, (asked - states.start, self._in_batches(self.act, 5, asked) - actions.start), 1)
        table /= repeats
        if hasattr(self.policy, "log_prob") and len(seen) * actions.n <= MAX_ROWS:
            every = np.repeat(seen, actions.n), np.tile(actions.start + np.arange(actions.n), len(seen))
            with suppress(UnavailableError):
                stated = np.exp(self._in_batches(self._log_prob, 6, *every)).reshape(len(seen), -1)
                # What it does counts. What it states is more exact, as long as the two agree.
                noise = 6 * np.sqrt(stated * (1 - stated).clip(0) / repeats) + 6 / repeats
                agree = (abs(stated - table[seen - states.start]) <= noise).all()
                if agree and np.allclose(stated.sum(1), 1, atol=1e-4):
                    table[seen - states.start] = stated
        return table
