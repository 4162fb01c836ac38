"""BEAR (Kumar et al., 2019): maximise Q while the policy stays within an MMD budget of the behaviour."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from offbench.data import Data, Run
from offbench.engine import (
    Adam,
    Algorithm,
    Batch,
    CategoricalActor,
    Critics,
    Policy,
    Problem,
    Scalar,
    SquashedGaussianActor,
    Target,
    fit,
    stack_seeds,
)
from offbench_baselines.bcq import VAE, CandidateSettings, best_action, best_value


@dataclass(frozen=True)
class Config(CandidateSettings):
    hidden: tuple[int, ...] = (256, 256)
    lr: float = 3e-4
    actor_lr: float = 1e-4
    multiplier_lr: float = 1e-3
    budget: float = 0.05
    threshold: float = 0.05
    """For discrete actions: the behaviour's support is those this likely, relative to the likeliest."""
    warmup: float = 0.04
    """The share of the run in which the actor sees only the MMD."""
    kernel: Literal["laplacian", "gaussian"] = "laplacian"
    sigma: float = 20.0
    mmd_samples: int = 4


def mmd(ours: Tensor, theirs: Tensor, kernel: str, sigma: float) -> Tensor:
    """For each state, between two sets of samples along the first dimension."""

    def similarity(left: Tensor, right: Tensor) -> Tensor:
        differences = left[:, None] - right[None]
        distances = (differences.abs() if kernel == "laplacian" else differences.square()).sum(-1)
        return (-distances / (2 * sigma)).exp().mean((0, 1))

    squared = similarity(ours, ours) + similarity(theirs, theirs) - 2 * similarity(ours, theirs)
    return (squared.clamp(min=0) + 1e-6).sqrt()


class BEAR(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.critic = Critics(problem, config.hidden)
        self.target = Target(self.critic, config.tau)
        self.log_multiplier = Scalar()

    def optimizers(self) -> dict[str, Adam]:
        config = self.config
        rates = {"behaviour": config.lr, "critic": config.lr, "actor": config.actor_lr}
        multiplier = Adam(config.multiplier_lr, bounds=(-5, 10))
        return {name: Adam(rate) for name, rate in rates.items()} | {"log_multiplier": multiplier}

    def constrained(
        self, batch: Batch, next_values: Tensor, proposed: Tensor, excess: Tensor
    ) -> dict[str, Tensor]:
        """The losses, given the policy's values in the next and the current state, and its excess MMD."""
        logged = self.critic(batch.observations, batch.actions)
        penalty = self.log_multiplier().exp() * excess.mean()
        return {
            "critic": (logged - batch.backup(next_values)).square().mean(-1).sum(),
            "actor": penalty - (batch.progress >= self.config.warmup) * proposed.mean(),
            "log_multiplier": -penalty,
            "excess": excess.mean(),
            "q_logged": logged.mean(),
            "q_proposed": proposed.mean(),
        }


class ContinuousBEAR(BEAR):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.behaviour = VAE(problem, config.vae_hidden)
        self.actor = SquashedGaussianActor(problem, config.hidden)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        config = self.config
        candidates, _ = self.actor.sample(batch.next_observations, config.candidates)
        next_values = best_value(self.target(batch.next_observations, candidates), config.pessimism)
        ours, _ = self.actor.sample_unsquashed(batch.observations, config.mmd_samples)
        theirs = self.behaviour.sample_unsquashed(batch.observations, config.mmd_samples)
        proposed = self.critic(batch.observations, ours[0].tanh()).amin(0)
        excess = mmd(ours, theirs, config.kernel, config.sigma) - config.budget
        return self.constrained(batch, next_values, proposed, excess) | {
            "behaviour": self.behaviour.loss(batch)
        }

    def act(self, observations: Tensor) -> Tensor:
        candidates, _ = self.actor.sample(observations, self.config.acting_candidates)
        return best_action(self.critic, observations, candidates)


class DiscreteBEAR(BEAR):
    """The MMD of a few samples stands in for a constraint on support. Here the mass outside it is known."""

    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.behaviour = CategoricalActor(problem, config.hidden)
        self.actor = CategoricalActor(problem, config.hidden)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        ahead, here = (
            self.actor.choices(states, 0) for states in (batch.next_observations, batch.observations)
        )
        values = self.target(batch.next_observations, ahead.actions)
        next_values = ahead.mean(torch.lerp(values.amax(0), values.amin(0), self.config.pessimism))
        proposed = here.mean(self.critic(batch.observations, here.actions).amin(0))
        theirs = self.behaviour.log_probs(batch.observations)
        unsupported = (theirs - theirs.amax(-1, keepdim=True)).exp() < self.config.threshold
        excess = here.mean(unsupported.T) - self.config.budget
        cloning = -(theirs * batch.actions).sum(-1).mean()
        return self.constrained(batch, next_values, proposed, excess) | {"behaviour": cloning}

    def act(self, observations: Tensor) -> Tensor:
        return self.actor.mode(observations)


def train(data: Data, run: Run) -> Policy:
    algorithm = DiscreteBEAR if Problem.of(data).discrete_actions else ContinuousBEAR
    return fit(algorithm, Config(**run.config), data, run)


train_many = stack_seeds(train)
