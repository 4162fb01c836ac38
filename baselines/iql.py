"""Implicit Q-learning (Kostrikov et al., 2021): never ask for the value of an action outside the log."""

from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.data import Data, Run
from offbench.engine import (
    Adam,
    Algorithm,
    Batch,
    Critics,
    Policy,
    Problem,
    Settings,
    Target,
    cloning_actor,
    fit,
    observation_network,
    stack_seeds,
)


@dataclass(frozen=True)
class Config(Settings):
    hidden: tuple[int, ...] = (256, 256)
    lr: float = 3e-4
    tau: float = 0.005
    expectile: float = 0.7
    inverse_temperature: float = 3.0
    max_weight: float = 100.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.expectile < 1:
            raise ValueError(f"expectile must lie between 0 and 1, not {self.expectile}.")


class IQL(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.actor = cloning_actor(problem, config.hidden)
        self.value = observation_network(problem, config.hidden, 1)
        self.critic = Critics(problem, config.hidden)
        self.target = Target(self.critic, config.tau)

    def optimizers(self) -> dict[str, Adam]:
        lr = self.config.lr
        return {"value": Adam(lr), "critic": Adam(lr), "actor": Adam(lr, cosine=True)}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        config = self.config
        value = self.value(batch.observations).squeeze(-1)
        advantage = self.target(batch.observations, batch.actions).amin(0) - value
        asymmetry = torch.where(advantage > 0, config.expectile, 1 - config.expectile)

        with torch.no_grad():
            target = batch.backup(self.value(batch.next_observations).squeeze(-1))
            weight = (config.inverse_temperature * advantage).exp().clamp(max=config.max_weight)
        logged = self.critic(batch.observations, batch.actions)
        return {
            "value": (asymmetry * advantage.square()).mean(),
            "critic": (logged - target).square().mean(-1).sum(),
            "actor": -(weight * self.actor.log_prob(batch.observations, batch.actions)).mean(),
            "q_logged": logged.mean(),
            "v": value.mean(),
        }

    def act(self, observations: Tensor) -> Tensor:
        return self.actor.mode(observations)


def train(data: Data, run: Run) -> Policy:
    return fit(IQL, Config(**run.config), data, run)


train_many = stack_seeds(train)
