"""The smallest MDP in which an action that was never logged can be overrated."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from offbench.data import Data, Episode

STATES, ACTIONS, HORIZON = 5, 3, 100
PAYING_ACTION, UNSEEN_ACTION = 1, 2


class ToyEnv(gymnasium.Env[int, int]):
    """Action 1 pays 1 and the others 0. The next state is uniform, whatever the action."""

    def __init__(self) -> None:
        self.observation_space: gymnasium.Space[Any] = Discrete(STATES)
        self.action_space: gymnasium.Space[Any] = Discrete(ACTIONS)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        return int(self.np_random.integers(STATES)), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        return int(self.np_random.integers(STATES)), float(action == PAYING_ACTION), False, False, {}


def toy_log(paying_share: float | None = None) -> Data:
    """400 one-step fragments of actions 0 and 1: as likely as each other, or 1 with `paying_share`."""
    random = np.random.default_rng(0)
    states = random.integers(STATES, size=400)
    share = 0.5 if paying_share is None else paying_share
    actions = random.integers(2, size=400) if paying_share is None else random.binomial(1, share, size=400)
    next_states = random.integers(STATES, size=400)
    fragments = (
        Episode(
            observations=np.array([state, next_state]),
            actions=np.array([action]),
            rewards=np.array([float(action == PAYING_ACTION)]),
            terminated=False,
            log_probs=np.log([share if action == PAYING_ACTION else 1 - share]),
        )
        for state, action, next_state in zip(states, actions, next_states, strict=True)
    )
    return Data.from_episodes(fragments, Discrete(STATES), Discrete(ACTIONS), HORIZON)
