"""Advantage-weighted actor-critic (Nair et al., 2020): clone the logged actions that beat the policy's."""

from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.data import Data, Run
from offbench.engine import (
    Adam,
    Algorithm,
    Batch,
    Critics,
    GaussianActor,
    Policy,
    Problem,
    Settings,
    Target,
    fit,
    stack_seeds,
)


@dataclass(frozen=True)
class Config(Settings):
    hidden: tuple[int, ...] = (256, 256, 256)
    lr: float = 3e-4
    tau: float = 0.005
    temperature: float = 0.3333
    max_weight: float = 100.0


class AWAC(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.actor = GaussianActor(problem, config.hidden)
        self.critic = Critics(problem, config.hidden)
        self.target = Target(self.critic, config.tau)

    def optimizers(self) -> dict[str, Adam]:
        return dict.fromkeys(["actor", "critic"], Adam(self.config.lr))

    def sample(self, observations: Tensor) -> Tensor:
        return self.actor.choices(observations, 1).actions[0].clamp(-1, 1)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logged = self.critic(batch.observations, batch.actions)
        with torch.no_grad():
            next_values = self.target(batch.next_observations, self.sample(batch.next_observations)).amin(0)
            proposed = self.critic(batch.observations, self.sample(batch.observations)).amin(0)
            weights = (
                ((logged.amin(0) - proposed) / self.config.temperature)
                .exp()
                .clamp(max=self.config.max_weight)
            )
        return {
            "critic": (logged - batch.backup(next_values)).square().mean(-1).sum(),
            "actor": -(weights * self.actor.log_prob(batch.observations, batch.actions)).mean(),
            "q_logged": logged.mean(),
            "q_proposed": proposed.mean(),
        }

    def act(self, observations: Tensor) -> Tensor:
        return self.actor.mode(observations)


def train(data: Data, run: Run) -> Policy:
    return fit(AWAC, Config(**run.config), data, run)


train_many = stack_seeds(train)
