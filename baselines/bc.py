"""Behaviour cloning: do what the log did."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from offbench.data import Data, Run
from offbench.engine import (
    Adam,
    Algorithm,
    Batch,
    CategoricalActor,
    Policy,
    Problem,
    Settings,
    fit,
    observation_network,
    stack_seeds,
)


@dataclass(frozen=True)
class Config(Settings):
    hidden: tuple[int, ...] = (256, 256)
    lr: float = 3e-4
    best_share: float = 1.0
    """Clone only this share of the episodes: those with the highest returns."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.best_share <= 1:
            raise ValueError(f"best_share must be above 0 and at most 1, not {self.best_share}.")


class DiscreteBC(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.actor = CategoricalActor(problem, config.hidden)

    def optimizers(self) -> dict[str, Adam]:
        return {"actor": Adam(self.config.lr)}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"actor": -self.actor.log_prob(batch.observations, batch.actions).mean()}

    def act(self, observations: Tensor) -> Tensor:
        return self.actor.mode(observations)


class ContinuousBC(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.actor = observation_network(problem, config.hidden, problem.action_size)

    def optimizers(self) -> dict[str, Adam]:
        return {"actor": Adam(self.config.lr)}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"actor": (self.act(batch.observations) - batch.actions).square().mean()}

    def act(self, observations: Tensor) -> Tensor:
        return torch.tanh(self.actor(observations))


def train(data: Data, run: Run) -> Policy:
    algorithm = DiscreteBC if Problem.of(data).discrete_actions else ContinuousBC
    config = Config(**run.config)
    if config.best_share < 1:
        best_first = np.argsort(-data.episode_returns(), kind="stable")
        data = data.select_episodes(best_first[: max(1, int(config.best_share * len(best_first)))])
    return fit(algorithm, config, data, run)


train_many = stack_seeds(train)
