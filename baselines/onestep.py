"""One-step RL (Brandfonbrener et al., 2021): evaluate the behaviour policy, then improve on it once."""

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
    stack_seeds,
)


@dataclass(frozen=True)
class Config(Settings):
    batch_size: int = 512
    hidden: tuple[int, ...] = (1024, 1024)
    lr: float = 1e-4
    tau: float = 0.005
    alpha: float = 1.0
    """The weight of the reverse KL divergence to the behaviour."""
    samples: int = 10
    improving_share: float = 0.1
    """Of the budget."""


class OneStep(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.behaviour = cloning_actor(problem, config.hidden)
        self.critic = Critics(problem, config.hidden, count=1)


class Evaluation(OneStep):
    needs_next_actions = True

    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.target = Target(self.critic, config.tau)

    def optimizers(self) -> dict[str, Adam]:
        return dict.fromkeys(["behaviour", "critic"], Adam(self.config.lr))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        # SARSA. Where the log stops, the model of the behaviour supplies the next action.
        likely, has_next = self.behaviour.choices(batch.next_observations, 1), batch.extras["has_next"]
        actions = torch.where(
            has_next[:, None] > 0, batch.extras["next_actions"], likely.actions.clamp(-1, 1)
        )
        target = batch.backup(likely.mean(self.target(batch.next_observations, actions)[0]))
        logged = self.critic(batch.observations, batch.actions)[0]
        return {
            "behaviour": -self.behaviour.log_prob(batch.observations, batch.actions).mean(),
            "critic": (logged - target).square().mean(),
            "q_logged": logged.mean(),
        }


class Improvement(OneStep):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.actor = cloning_actor(problem, config.hidden)

    def optimizers(self) -> dict[str, Adam]:
        return {"actor": Adam(self.config.lr)}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        ours = self.actor.choices(batch.observations, self.config.samples)
        proposed = ours.mean(self.critic(batch.observations, ours.actions.clamp(-1, 1))[0]).mean()
        divergence = ours.mean(
            ours.log_probs - self.behaviour.log_prob(batch.observations, ours.actions)
        ).mean()
        return {"actor": self.config.alpha * divergence - proposed, "kl": divergence, "q_proposed": proposed}

    def act(self, observations: Tensor) -> Tensor:
        return self.actor.mode(observations)


def train(data: Data, run: Run) -> Policy:
    config = Config(**run.config)
    evaluated = fit(Evaluation, config, data, run, steps=round((1 - config.improving_share) * run.steps))
    # The actor sets out from the behaviour.
    evaluated.algorithm.actor = evaluated.algorithm.behaviour
    return fit(Improvement, config, data, run, start_from=evaluated)


train_many = stack_seeds(train)
