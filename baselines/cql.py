"""Conservative Q-learning (Kumar et al., 2020): push down the values of actions that the log did not take."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from offbench.data import Data, Run
from offbench.engine import Adam, Algorithm, Batch, Critics, Policy, Problem, Scalar, fit, stack_seeds
from offbench_baselines import dqn


@dataclass(frozen=True)
class Config(dqn.Config):
    hidden: tuple[int, ...] = (256, 256, 256)
    actor_lr: float = 1e-4
    backup_entropy: bool = False
    alpha: float = 5.0
    target_gap: float | None = None
    """The Lagrange form: learn a factor on alpha that holds the gap at this."""
    # The rest are for continuous actions.
    samples: int = 10
    """How many of each of three kinds stand in for all actions."""
    max_backup: bool = False
    """Back up the best of `samples` actions."""
    lowest_gap: float | None = None
    critic_hidden: tuple[int, ...] | None = None


class Conservative(Algorithm):
    """The penalty on the gap between the soft maximum of Q and the logged action's Q."""

    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.log_multiplier = Scalar()

    def optimizers(self) -> dict[str, Adam]:
        multiplier = {"log_multiplier": Adam(self.config.lr, bounds=(-math.inf, math.log(1e6)))}
        return super().optimizers() | ({} if self.config.target_gap is None else multiplier)

    def penalize(self, gaps: Tensor) -> dict[str, Tensor]:
        """`gaps` has a mean for each critic."""
        if self.config.target_gap is None:
            return {"critic": self.config.alpha * gaps.sum(), "gap": gaps.mean()}
        excess = self.log_multiplier().exp() * self.config.alpha * (gaps - self.config.target_gap)
        return {"critic": excess.sum(), "log_multiplier": -excess.mean(), "gap": gaps.mean()}


class DiscreteCQL(Conservative, dqn.DQN):
    def penalties(self, values: Tensor, logged: Tensor) -> dict[str, Tensor]:
        return self.penalize((values.logsumexp(-1) - logged).mean())


class ContinuousCQL(Conservative, dqn.SAC):
    def make_critics(self) -> nn.Module:
        return Critics(self.problem, self.config.critic_hidden or self.config.hidden)

    def next_values(self, observations: Tensor, temperature: Tensor) -> Tensor:
        if not self.config.max_backup:
            return super().next_values(observations, temperature)
        actions, _ = self.actor.sample(observations, self.config.samples)
        return torch.amin(self.target(observations, actions), 0).amax(0)

    def penalties(self, batch: Batch, logged: Tensor) -> dict[str, Tensor]:
        count = self.config.samples
        with torch.no_grad():
            here, here_log_probs = self.actor.sample(batch.observations, count)
            ahead, ahead_log_probs = self.actor.sample(batch.next_observations, count)
            uniform = 2 * torch.rand_like(here) - 1
            uniform_log_probs = torch.full_like(here_log_probs, -self.problem.action_size * math.log(2))
        # An importance-sampled log-sum-exp. All three kinds of action are valued in the current state.
        values = self.critic(batch.observations, torch.cat([here, ahead, uniform]))
        gaps = (values - torch.cat([here_log_probs, ahead_log_probs, uniform_log_probs])).logsumexp(
            1
        ) - logged
        if self.config.lowest_gap is not None:
            gaps = gaps.clamp(min=self.config.lowest_gap)
        return self.penalize(gaps.mean(-1))


def train(data: Data, run: Run) -> Policy:
    algorithm = DiscreteCQL if Problem.of(data).discrete_actions else ContinuousCQL
    return fit(algorithm, Config(**run.config), data, run)


train_many = stack_seeds(train)
