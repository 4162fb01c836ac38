"""TD3+BC (Fujimoto and Gu, 2021): TD3 whose actor also clones the log."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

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
    fit,
    observation_network,
    stack_seeds,
)


@dataclass(frozen=True)
class TD3Settings(Settings):
    hidden: tuple[int, ...] = (256, 256)
    lr: float = 3e-4
    actor_lr: float = 3e-4
    tau: float = 0.005
    noise: float = 0.2
    noise_clip: float = 0.5
    delay: int = 2
    layer_norm: bool = False
    """In the critics."""


@dataclass(frozen=True)
class Config(TD3Settings):
    alpha: float = 2.5


class TD3BC(Algorithm):
    def __init__(self, config: TD3Settings, problem: Problem) -> None:
        super().__init__(config, problem)
        self.actor = nn.Sequential(
            observation_network(problem, config.hidden, problem.action_size), nn.Tanh()
        )
        self.critic = Critics(problem, config.hidden, layer_norm=config.layer_norm)
        self.target_actor = Target(self.actor, config.tau, config.delay)
        self.target = Target(self.critic, config.tau, config.delay)

    def optimizers(self) -> dict[str, Adam]:
        return {"critic": Adam(self.config.lr), "actor": Adam(self.config.actor_lr, every=self.config.delay)}

    def next_values(self, batch: Batch, actions: Tensor) -> Tensor:
        return torch.amin(self.target(batch.next_observations, actions), 0)

    def actor_loss(self, values: Tensor, errors: Tensor) -> Tensor:
        """Given each critic's values of the actor's actions, and how those differ from the logged ones."""
        return (
            torch.square(errors).mean()
            - torch.mul(self.config.alpha, values[0].mean()) / values[0].abs().mean().detach()
        )

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        config = self.config
        noise = (config.noise * torch.randn_like(batch.actions)).clamp(-config.noise_clip, config.noise_clip)
        next_actions = (self.target_actor(batch.next_observations) + noise).clamp(-1, 1)
        logged = self.critic(batch.observations, batch.actions)
        actions = self.act(batch.observations)
        proposed = self.critic(batch.observations, actions)
        return {
            "critic": (logged - batch.backup(self.next_values(batch, next_actions))).square().mean(-1).sum(),
            "actor": self.actor_loss(proposed, actions - batch.actions),
            "q_logged": logged[0].mean(),
            "q_proposed": proposed[0].mean(),
        }

    def act(self, observations: Tensor) -> Tensor:
        return torch.as_tensor(self.actor(observations))


def train(data: Data, run: Run) -> Policy:
    return fit(TD3BC, Config(**run.config), data, run)


train_many = stack_seeds(train)
