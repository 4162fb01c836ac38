"""A working agent to copy and change: it takes the mean or most common action of the best-paid steps."""

import numpy as np
from gymnasium.spaces import Discrete

from offbench.data import Array, Data, Run


class ConstantPolicy:
    def __init__(self, action: Array) -> None:
        self.action = action

    def act(self, observations: Array) -> Array:
        """One action for each row of `observations`."""
        return np.stack([self.action] * len(observations))


def train(data: Data, run: Run) -> ConstantPolicy:
    best = data.actions[data.rewards >= np.quantile(data.rewards, 1 - run.config["share"])]
    if isinstance(data.action_space, Discrete):
        actions, counts = np.unique(best, return_counts=True)
        return ConstantPolicy(actions[counts.argmax()])
    return ConstantPolicy(best.mean(axis=0))
