"""Discrete states and actions, where a fit is exact: dynamic programming on the log's counts."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Discrete
from scipy.sparse import csr_array

from offbench.data import Array
from offbench.ope.finding import Finding, Interval, UnavailableError
from offbench.ope.study import Study

MAX_UNSUPPORTED = 0.5
MAX_CELLS = 10**8
"""Of states by steps."""
THIN_COUNT, MAX_THIN_SHARE = 5, 0.2
MIN_ROWS = 30


class Counts:
    """The log, indexed by its distinct pairs of state and action, and their distinct edges to a successor."""

    def __init__(self, study: Study, *, tell_actions_apart: bool = True) -> None:
        data, self.study = study.data, study
        assert isinstance(data.observation_space, Discrete)
        assert isinstance(data.action_space, Discrete)
        count, first = int(data.observation_space.n), data.observation_space.start
        stride = count * study.has_deadline
        self.size = count + stride * (data.horizon - 1)
        width = int(data.action_space.n) if tell_actions_apart else 1
        self.states = data.observations - first + stride * data.timesteps
        keys = self.states * width + (data.actions - data.action_space.start) % width
        self.keys, self.pairs = np.unique(keys, return_inverse=True)
        self.state_of_pair = self.keys // width
        # One more state stands for a finished episode.
        following = data.next_observations - first + stride * (data.timesteps + 1)
        successors = np.where(data.terminations, self.size, following)
        edges, self.edges = np.unique(self.pairs * (self.size + 1) + successors, return_inverse=True)
        self.pair_of_edge, self.successor_of_edge = np.divmod(edges, self.size + 1)

    def wanted(self, table: Array) -> Array:
        """The policy's probability of each pair."""
        return np.asarray(table.ravel()[self.keys % table.size])

    def shares(self) -> Array:
        """For each row, how often its state has its action."""
        data = self.study.data
        states = data.observations - data.observations.min()
        _, pairs = np.unique(states * (np.ptp(data.actions) + 1) + data.actions, return_inverse=True)
        return np.asarray(np.bincount(pairs)[pairs] / np.bincount(states)[states])

    def logged_behaviour(self) -> "Solution":
        def solve() -> Solution:
            return Chain(Counts(self.study, tell_actions_apart=False), np.ones(self.size)).solution

        return self.study.once(f"behaviour-{self.study.terms}", solve)


class Solution(NamedTuple):
    value: float
    influence: Array
    """Each block's share of the error."""
    unseen_variance: float
    """What a pair's own rows cannot show, since they also set its mean."""
    aligned_error: float
    """The standard errors of all pairs, were they all to point one way."""
    occupancy: Array
    """The discounted steps spent in each pair."""
    unsupported_steps: float

    @property
    def interval(self) -> Interval:
        variance = self.influence @ self.influence + self.unseen_variance
        return Interval.student(self.value, variance, len(self.influence))

    def minus(self, other: "Solution") -> "Solution":
        return self._replace(
            value=self.value - other.value,
            influence=self.influence - other.influence,
            unseen_variance=self.unseen_variance + other.unseen_variance,
        )


class Chain:
    """The Markov chain of a policy, counted from all rows or from a mask of them."""

    def __init__(self, counts: Counts, table: Array, rows: Array | None = None) -> None:
        self.counts, self.study = counts, counts.study
        weights = np.ones(len(counts.pairs)) if rows is None else rows.astype(float)
        self.seen = np.bincount(counts.pairs, weights)
        visits = np.bincount(counts.state_of_pair, self.seen, counts.size)
        self.rewards = np.bincount(counts.pairs, weights * self.study.data.rewards) / self.seen.clip(1)
        chances = np.bincount(counts.edges, weights) / self.seen.clip(1)[counts.pair_of_edge]
        edges, shape = (counts.pair_of_edge, counts.successor_of_edge), (len(self.seen), counts.size + 1)
        self.moves = csr_array((self.study.discount * chances, edges), shape)[:, :-1]
        # In place of an action that its state lacks, do as the log did; in a state never left, as anywhere.
        wanted = counts.wanted(table) * (self.seen > 0)
        self.unsupported = (1 - np.bincount(counts.state_of_pair, wanted, counts.size)).round(6).clip(0)
        self.policy = wanted + (self.unsupported / visits.clip(1))[counts.state_of_pair] * self.seen
        self.never_left, self.anywhere = visits == 0, self.seen / max(self.seen.sum(), 1)

    def _spread(self, states: Array) -> Array:
        lost = states @ self.never_left
        return np.asarray(states[self.counts.state_of_pair] * self.policy + lost * self.anywhere)

    @cached_property
    def visits(self) -> list[Array]:
        """At each step, the discounted probability of each state, until nothing is left of it."""
        counts, starts = self.counts, self.counts.states[self.study.start_rows]
        visits, arrivals = [np.bincount(starts, minlength=counts.size) / len(starts)], self.moves.T.tocsr()
        while len(visits) < self.study.data.horizon and visits[-1].sum() > 1e-10:
            if len(visits) * counts.size > MAX_CELLS:
                raise UnavailableError(f"its table would have over {MAX_CELLS:,} states by steps")
            visits.append(arrivals @ self._spread(visits[-1]))
        return visits

    def backwards(self, steps: int) -> Iterator[tuple[int, Array, Array]]:
        """From the last step to the first: the values of the pairs, and of the states."""
        counts = self.counts
        values: Array = np.zeros(counts.size)
        for step in reversed(range(steps)):
            pairs = self.rewards + self.moves @ values
            values = np.bincount(counts.state_of_pair, self.policy * pairs, counts.size)
            values[self.never_left] = self.anywhere @ pairs
            yield step, np.where(self.seen > 0, pairs, values[counts.state_of_pair]), values

    @cached_property
    def solution(self) -> Solution:
        """The errors are the value's derivatives by each row's weight: the infinitesimal jackknife."""
        counts, study = self.counts, self.study
        occupancy, future = np.zeros(len(self.seen)), np.zeros(len(counts.pair_of_edge))
        ahead = np.zeros(counts.size + 1)
        for step, _, values in self.backwards(len(self.visits)):
            here = self._spread(self.visits[step])
            occupancy += here
            future += here[counts.pair_of_edge] * ahead[counts.successor_of_edge]
            ahead[:-1] = values
        at_start = ahead[counts.states[study.start_rows]]
        worth = occupancy[counts.pairs] * study.data.rewards + study.discount * future[counts.edges]
        errors = (worth - (np.bincount(counts.pairs, worth) / self.seen)[counts.pairs]) / self.seen[
            counts.pairs
        ]
        influence = np.bincount(study.blocks, errors)
        np.add.at(influence, study.blocks[study.start_rows], (at_start - at_start.mean()) / len(at_start))

        squares, per_row = np.bincount(counts.pairs, errors**2), (occupancy / self.seen) ** 2
        freedom = per_row @ (self.seen - 1)
        unseen = per_row * (squares.sum() / freedom if freedom else np.ptp(study.bounds) ** 2 / 4)
        unsupported = float(np.sum(self.visits, axis=0) @ self.unsupported)
        aligned = float(np.sqrt(squares + unseen).sum())
        return Solution(
            float(at_start.mean()), influence, float(unseen.sum()), aligned, occupancy, unsupported
        )

    @property
    def unsupported_share(self) -> float:
        return self.solution.unsupported_steps / float(self.solution.occupancy.sum())

    def finding(self) -> Finding:
        study, ours, share = self.study, self.solution, self.unsupported_share
        if share > MAX_UNSUPPORTED:
            raise UnavailableError(
                f"{share:.0%} of the policy's steps take an action never logged in that state"
            )
        logged = self.counts.logged_behaviour()
        finding = Finding(
            ours.interval,
            omits="anything that decides outcomes and is not in the state",
            diagnostics={"unsupported": share, "settled": True},
            gain=ours.minus(logged).interval,
        )
        finding.allow_for_missing(ours.unsupported_steps, *study.bounds)
        if not study.held_out:
            # In each state, the policy may have picked the action whose rows were luckiest.
            luck = math.sqrt(2 * math.log(np.bincount(self.counts.state_of_pair).max())) * ours.aligned_error
            finding.widen(luck, luck)
        if (thin := ours.occupancy[self.seen < THIN_COUNT].sum() / ours.occupancy.sum()) > MAX_THIN_SHARE:
            finding.doubts.append(f"{thin:.0%} of the policy's steps rest on fewer than {THIN_COUNT} rows")
        if len(study.data) < MIN_ROWS:
            finding.doubts.append(f"the log has fewer than {MIN_ROWS} rows")
        return finding

    def cross_fitted(self, table: Array) -> tuple[Array, Array]:
        """For each row, the value of its action and of its state, fitted on the other half of the log."""
        counts, study, timesteps = self.counts, self.study, self.study.data.timesteps
        steps = min(study.reach(1e-12), len(self.visits) + timesteps.max())
        actions, states = np.zeros((2, len(timesteps)))
        for half in study.halves[:2]:
            chain, others = Chain(counts, table, half), np.flatnonzero(~half)
            others = others[np.argsort(timesteps[others], kind="stable")]
            firsts = np.searchsorted(timesteps[others], np.arange(steps + 1))
            for step, pairs, values in chain.backwards(steps):
                rows = others[firsts[step] : firsts[step + 1]]
                actions[rows], states[rows] = pairs[counts.pairs[rows]], values[counts.states[rows]]
        return actions, states
