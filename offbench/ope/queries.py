"""Ask a policy what it would do in the logged states."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from offbench.data import Array, Data
from offbench.ope.common import Answers
from offbench.worker.acting import checked_actions

HISTORY_REASON = "the policy depends on history, and the estimate needs its action from a state alone"

MAX_QUERIES = 250_000
START_QUERIES = 2048
QUERIES_PER_STATE = 2048
BATCH = 2048


def ask(data: Data, policy: Any, seed: int) -> Answers:
    random = np.random.default_rng(seed)

    def actions_at(observations: Array) -> Array:
        parts = []
        for first in range(0, len(observations), BATCH):
            batch = observations[first : first + BATCH]
            if hasattr(policy, "reset"):
                policy.reset(len(batch), int(random.integers(2**31)))
            parts.append(checked_actions(policy.act(batch), len(batch), data.action_space))
        return np.concatenate(parts)

    states, actions = data.observation_space, data.action_space
    if isinstance(states, Discrete) and isinstance(actions, Discrete):
        # Many times in each state, since the policy may draw its action.
        continued = data.next_observations[~data.terminations]
        seen = np.union1d(data.observations, continued)
        repeats = int(np.clip(MAX_QUERIES // len(seen), 1, QUERIES_PER_STATE))
        asked = np.tile(seen, repeats)
        table = np.zeros((states.n, actions.n))
        np.add.at(table, (asked - states.start, actions_at(asked) - actions.start), 1)
        return Answers(table=table / repeats)

    rows = np.sort(random.permutation(len(data))[:MAX_QUERIES])
    starts = random.permutation(data.episode_starts)[:START_QUERIES]
    starts = np.tile(starts, START_QUERIES // len(starts))
    return Answers(
        rows=rows,
        next_actions=actions_at(data.next_observations[rows]),
        start_rows=starts,
        start_actions=actions_at(data.observations[starts]),
    )
