"""EDAC (An et al., 2021): SAC under the lowest of many critics, kept diverse. `diversity=0` is SAC-N."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from offbench.data import Data, Run
from offbench.engine import Batch, Policy, StackedCritics, fit, stack_seeds
from offbench_baselines import dqn


@dataclass(frozen=True)
class Config(dqn.Config):
    standardize: bool = False
    hidden: tuple[int, ...] = (256, 256, 256)
    critics: int = 10
    diversity: float = 1.0


class EDAC(dqn.SAC):
    def make_critics(self) -> nn.Module:
        return StackedCritics(self.problem, self.config.hidden, self.config.critics)

    def penalties(self, batch: Batch, logged: Tensor) -> dict[str, Tensor]:
        count = self.config.critics
        if not self.config.diversity or count < 2:
            return {}
        actions = batch.actions.repeat(count, 1, 1).requires_grad_()
        (slopes,) = torch.autograd.grad(
            self.critic(batch.observations, actions).sum(), actions, create_graph=True
        )
        directions = slopes / (slopes.square().sum(-1, keepdim=True) + 1e-20).sqrt()
        # The cosines of all ordered pairs of critics, less each critic's with itself.
        cosines = directions.sum(0).square().sum(-1) - directions.square().sum((0, -1))
        similarity = cosines.mean() / (count - 1)
        return {"critic": self.config.diversity * similarity, "similarity": similarity}


def train(data: Data, run: Run) -> Policy:
    return fit(EDAC, Config(**run.config), data, run)


train_many = stack_seeds(train)
