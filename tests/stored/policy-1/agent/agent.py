"""Conservative Q-learning (Kumar et al., 2020): push down the values of actions that the log did not take."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.data import Data, Run
from offbench.engine import Batch, Policy, Problem, fit
from offbench_baselines import dqn


@dataclass(frozen=True)
class Config(dqn.Config):
    hidden: tuple[int, ...] = (256, 256, 256)
    actor_lr: float = 1e-4
    backup_entropy: bool = False
    alpha: float = 5.0
    samples: int = 10
    """For continuous actions: how many of each of the three kinds stand in for all actions."""


class DiscreteCQL(dqn.DQN):
    def penalty(self, values: Tensor, logged: Tensor) -> Tensor:
        return torch.mul(self.config.alpha, (values.logsumexp(-1) - logged).mean())


class ContinuousCQL(dqn.SAC):
    def penalty(self, batch: Batch, logged: Tensor) -> Tensor:
        count = self.config.samples
        with torch.no_grad():
            here, here_log_probs = self.actor.sample(batch.observations, count)
            ahead, ahead_log_probs = self.actor.sample(batch.next_observations, count)
            uniform = 2 * torch.rand_like(here) - 1
            uniform_log_probs = torch.full_like(here_log_probs, -self.problem.action_size * math.log(2))
        # An importance-sampled log-sum-exp. All three kinds of action are valued in the current state.
        values = self.critic(batch.observations, torch.cat([here, ahead, uniform]))
        soft_maximum = (values - torch.cat([here_log_probs, ahead_log_probs, uniform_log_probs])).logsumexp(1)
        return torch.mul(self.config.alpha, (soft_maximum - logged).mean(-1).sum())


def train(data: Data, run: Run) -> Policy:
    algorithm = DiscreteCQL if Problem.of(data).discrete_actions else ContinuousCQL
    return fit(algorithm, Config(**run.config), data, run)
