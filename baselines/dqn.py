"""Off-policy Q-learning with nothing to keep it near the data: the failure that the other methods cure.

Discrete actions: DQN (Mnih et al., 2015). Continuous actions: SAC (Haarnoja et al., 2018).
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from offbench.data import Data, Run
from offbench.engine import (
    MLP,
    Adam,
    Algorithm,
    Batch,
    Critics,
    Policy,
    Problem,
    Scalar,
    Settings,
    SquashedGaussianActor,
    Target,
    fit,
    observation_network,
    stack_seeds,
)


@dataclass(frozen=True)
class Config(Settings):
    hidden: tuple[int, ...] = (256, 256)
    lr: float = 3e-4
    actor_lr: float = 3e-4
    tau: float = 0.005
    """1 is no target network."""
    network: Literal["heads", "scalar-action"] = "heads"
    """For discrete actions: an output for each, or the action's number as an input."""
    backup_entropy: bool = True


class ScalarActionQ(nn.Module):
    """It generalises across actions, so it has an opinion on those that were never logged."""

    def __init__(self, problem: Problem, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self.count = problem.action_size
        self.body = MLP(problem.observation_size + 1, hidden, 1)

    def forward(self, observations: Tensor) -> Tensor:
        actions = torch.arange(self.count, device=observations.device).expand(len(observations), -1)
        inputs = torch.cat([observations[:, None].expand(-1, self.count, -1), actions[..., None]], dim=-1)
        return torch.squeeze(self.body(inputs), -1)


class DQN(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.critic = (
            observation_network(problem, config.hidden, problem.action_size)
            if config.network == "heads"
            else ScalarActionQ(problem, config.hidden)
        )
        self.target = Target(self.critic, config.tau)

    def optimizers(self) -> dict[str, Adam]:
        return {"critic": Adam(self.config.lr)}

    def penalties(self, values: Tensor, logged: Tensor) -> dict[str, Tensor]:
        """Losses for a subclass to add to those of the same name, or to bring in."""
        return {}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        values = self.critic(batch.observations)
        logged = (values * batch.actions).sum(-1)
        target = batch.backup(self.target(batch.next_observations).amax(-1))
        penalties = self.penalties(values, logged)
        return penalties | {
            "critic": (logged - target).square().mean() + penalties.get("critic", 0),
            "q_logged": logged.mean(),
            "q_proposed": values.amax(-1).mean(),
        }

    def act(self, observations: Tensor) -> Tensor:
        return torch.argmax(self.critic(observations), dim=-1)


class SAC(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.actor = SquashedGaussianActor(problem, config.hidden)
        self.critic = self.make_critics()
        self.target = Target(self.critic, config.tau)
        self.log_temperature = Scalar()

    def make_critics(self) -> nn.Module:
        return Critics(self.problem, self.config.hidden)

    def optimizers(self) -> dict[str, Adam]:
        actor = Adam(self.config.actor_lr)
        return {"critic": Adam(self.config.lr), "actor": actor, "log_temperature": actor}

    def penalties(self, batch: Batch, logged: Tensor) -> dict[str, Tensor]:
        return {}

    def next_values(self, observations: Tensor, temperature: Tensor) -> Tensor:
        actions, log_probs = self.actor.sample(observations, 1)
        bonus = -temperature * log_probs[0] if self.config.backup_entropy else 0
        return torch.amin(self.target(observations, actions[0]), 0) + bonus

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        temperature = self.log_temperature().exp()
        with torch.no_grad():
            next_values = self.next_values(batch.next_observations, temperature)
        logged = self.critic(batch.observations, batch.actions)
        errors = (logged - batch.backup(next_values)).square().mean(-1).sum()

        actions, log_probs = self.actor.sample(batch.observations, 1)
        proposed = self.critic(batch.observations, actions[0]).amin(0)
        excess_entropy = self.problem.action_size - log_probs.mean().detach()
        penalties = self.penalties(batch, logged)
        return penalties | {
            "critic": errors + penalties.get("critic", 0),
            "actor": (temperature * log_probs[0] - proposed).mean(),
            "log_temperature": self.log_temperature() * excess_entropy,
            "q_logged": logged.mean(),
            "q_proposed": proposed.mean(),
        }

    def act(self, observations: Tensor) -> Tensor:
        return self.actor.mode(observations)


def train(data: Data, run: Run) -> Policy:
    return fit(DQN if Problem.of(data).discrete_actions else SAC, Config(**run.config), data, run)


train_many = stack_seeds(train)
