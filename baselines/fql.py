"""Flow Q-learning (Park, Li and Levine, 2025): a one-step policy maximises Q near a flow model of the log."""

from dataclasses import dataclass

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
    Settings,
    Target,
    beside,
    fit,
    stack_seeds,
)


@dataclass(frozen=True)
class Config(Settings):
    standardize: bool = False
    hidden: tuple[int, ...] = (512, 512, 512, 512)
    lr: float = 3e-4
    tau: float = 0.005
    alpha: float = 10.0
    """The weight of staying near the flow."""
    flow_steps: int = 10
    normalize_q: bool = False
    """Divide the actor's Q term by the mean of |Q|, so that alpha does not depend on the rewards' unit."""
    lower_critic: bool = False
    """In the target, instead of the mean."""


class FQL(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        inputs = problem.observation_size + problem.action_size
        self.flow = MLP(inputs + 1, config.hidden, problem.action_size, activation=nn.GELU)
        self.actor = MLP(inputs, config.hidden, problem.action_size, activation=nn.GELU)
        self.critic = Critics(problem, config.hidden, activation=nn.GELU, layer_norm=True)
        self.target = Target(self.critic, config.tau)

    def optimizers(self) -> dict[str, Adam]:
        return dict.fromkeys(["flow", "actor", "critic"], Adam(self.config.lr))

    @torch.no_grad()
    def integrate(self, observations: Tensor, points: Tensor) -> Tensor:
        for step in range(self.config.flow_steps):
            time = torch.full_like(points[:, :1], step / self.config.flow_steps)
            points = points + self.flow(beside(observations, points, time)) / self.config.flow_steps
        return points.clamp(-1, 1)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        config, observations = self.config, batch.observations
        next_values = self.target(batch.next_observations, self.act(batch.next_observations))
        target = batch.backup(next_values.amin(0) if config.lower_critic else next_values.mean(0))
        logged = self.critic(observations, batch.actions)

        origin, time = torch.randn_like(batch.actions), torch.rand_like(batch.rewards)[:, None]
        velocity = self.flow(beside(observations, origin.lerp(batch.actions, time), time))

        noise = torch.randn_like(batch.actions)
        actions = self.actor(beside(observations, noise))
        distance = (actions - self.integrate(observations, noise)).square().mean()
        proposed = self.critic(observations, actions.clamp(-1, 1)).mean(0)
        unit = proposed.abs().mean().detach() if config.normalize_q else 1
        return {
            "critic": (logged - target).square().mean(),
            "flow": (velocity - (batch.actions - origin)).square().mean(),
            "actor": config.alpha * distance - proposed.mean() / unit,
            "q_logged": logged.mean(),
            "q_proposed": proposed.mean(),
        }

    def act(self, observations: Tensor) -> Tensor:
        noise = torch.randn(len(observations), self.problem.action_size, device=observations.device)
        return torch.clamp(self.actor(beside(observations, noise)), -1, 1)


def train(data: Data, run: Run) -> Policy:
    return fit(FQL, Config(**run.config), data, run)


train_many = stack_seeds(train)
