"""The policy gradient, corrected by importance weights to learn from a log, in a KL trust region.

It follows Peshkin and Shelton (2002) and Levine et al. (2020, section 3).
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from offbench.data import Array, Data, Run
from offbench.engine import (
    Adam,
    Algorithm,
    Batch,
    Policy,
    Problem,
    Scalar,
    Settings,
    Windows,
    cloning_actor,
    fit,
    logged,
    observation_network,
    returns,
    stack_seeds,
)


@dataclass(frozen=True)
class Config(Settings):
    hidden: tuple[int, ...] = (256, 256)
    lr: float = 3e-4
    multiplier_lr: float = 1e-2
    ratios: Literal["step", "trajectory"] = "step"
    """A whole trajectory's ratio is unbiased, and its variance grows exponentially with the length."""
    episodes: int = 8
    """In a batch, for whole trajectories."""
    longest: int = 1000
    """Of an episode, at most so many steps go into its ratio."""
    max_ratio: float = 10.0
    baseline: bool = True
    kl_budget: float = 0.1
    behaviour: Literal["logged", "cloned"] = "cloned"
    cloning_share: float = 0.5
    """Of the budget."""


class Cloning(Algorithm):
    """The behaviour policy and its value, from which the gradient ascent sets out."""

    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.actor = cloning_actor(problem, config.hidden)
        self.value = observation_network(problem, config.hidden, 1)

    def optimizers(self) -> dict[str, Adam]:
        return dict.fromkeys(["actor", "value"], Adam(self.config.lr))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {
            "actor": -self.actor.log_prob(batch.observations, batch.actions).mean(),
            "value": (self.value(batch.observations)[..., 0] - batch.extras["to_go"]).square().mean(),
        }

    def act(self, observations: Tensor) -> Tensor:
        return self.actor.mode(observations)


class Ascent(Cloning):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.behaviour = cloning_actor(problem, config.hidden)
        self.log_multiplier = Scalar()
        self.windows = (
            Windows(config.longest, from_episode_starts=True) if config.ratios == "trajectory" else None
        )

    def optimizers(self) -> dict[str, Adam]:
        multiplier = Adam(self.config.multiplier_lr, bounds=(-10, 10))
        return {"actor": Adam(self.config.lr, cosine=True), "log_multiplier": multiplier}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        config, mask = self.config, batch.extras.get("mask", torch.ones_like(batch.rewards))
        ours = mask * self.actor.log_prob(batch.observations, batch.actions)
        with torch.no_grad():
            known = batch.extras.get("log_probs")
            theirs = mask * (
                self.behaviour.log_prob(batch.observations, batch.actions) if known is None else known
            )
            log_ratios = (
                returns.log_importance_ratios(ours, theirs)[:, -1:] if self.windows else ours - theirs
            )
            weights = (len(log_ratios) * log_ratios.softmax(0)).clamp(max=config.max_ratio)
            advantages = batch.extras["to_go"] - config.baseline * self.value(batch.observations)[..., 0]
        divergence = (theirs - ours).sum() / mask.sum()
        penalty = self.log_multiplier().exp() * (divergence - config.kl_budget)
        return {
            "actor": penalty - (weights * advantages * ours).sum() / mask.sum(),
            "log_multiplier": -penalty,
            "kl": divergence,
            "largest_weight": weights.max(),
        }


def train(data: Data, run: Run) -> Policy:
    config = Config(**run.config)
    if config.behaviour == "logged" and data.log_probs is None:
        raise ValueError("This log has no action probabilities: set behaviour=cloned.")
    to_go = logged.returns_to_go(data, run.discount if config.discount is None else config.discount)
    extras: dict[str, Array] = {"to_go": to_go / np.float32(to_go.std() or 1)}
    cloned = fit(Cloning, config, data, run, steps=round(config.cloning_share * run.steps), extras=extras)
    cloned.algorithm.behaviour = cloned.algorithm.actor
    if config.behaviour == "logged" and data.log_probs is not None:
        # The networks' actions are scaled to [-1, 1], and so are their densities.
        extras["log_probs"] = data.log_probs + cloned.actions.scale.log().sum().numpy()
    if config.ratios == "trajectory":
        longest = min(config.longest, int(data.timesteps.max()) + 1)
        config = replace(config, batch_size=config.episodes, longest=longest)
    return fit(Ascent, config, data, run, extras=extras, start_from=cloned)


train_many = stack_seeds(train)
