"""Batch-constrained Q-learning: choose only among actions that a model of the log would take.

Continuous actions: Fujimoto, Meger and Precup (2019). Discrete actions: Fujimoto, Conti et al. (2019).
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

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
    observation_network,
    stack_seeds,
)


@dataclass(frozen=True)
class CandidateSettings(Settings):
    """What BEAR shares."""

    tau: float = 0.005
    vae_hidden: tuple[int, ...] = (750, 750)
    candidates: int = 10
    acting_candidates: int = 100
    pessimism: float = 0.75
    """The weight of the lower critic in the target."""


@dataclass(frozen=True)
class Config(CandidateSettings):
    batch_size: int = 100
    hidden: tuple[int, ...] = (400, 300)
    lr: float = 1e-3
    perturbation: float = 0.05
    threshold: float = 0.3
    """For discrete actions: allowed are those this likely, relative to the likeliest."""


class VAE(nn.Module):
    """The distribution of logged actions in each state."""

    def __init__(self, problem: Problem, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self.latent_size = 2 * problem.action_size
        self.encoder = MLP(problem.observation_size + problem.action_size, hidden, 2 * self.latent_size)
        self.decoder = MLP(problem.observation_size + self.latent_size, hidden, problem.action_size)

    def loss(self, batch: Batch) -> Tensor:
        mean, log_std = self.encoder(beside(batch.observations, batch.actions)).chunk(2, dim=-1)
        log_std = log_std.clamp(-4, 15)
        latent = mean + log_std.exp() * torch.randn_like(mean)
        rebuilt = torch.tanh(self.decoder(beside(batch.observations, latent)))
        divergence = 0.5 * (mean.square() + (2 * log_std).exp() - 1) - log_std
        return functional.mse_loss(rebuilt, batch.actions) + 0.5 * torch.mean(divergence)

    @torch.no_grad()
    def sample_unsquashed(self, observations: Tensor, count: int) -> Tensor:
        latent = torch.randn(count, len(observations), self.latent_size, device=observations.device)
        return torch.as_tensor(self.decoder(beside(observations, latent.clamp(-0.5, 0.5))))


def best_value(values: Tensor, pessimism: float) -> Tensor:
    """`values` is critics by candidates by states."""
    return (pessimism * values.amin(0) + (1 - pessimism) * values.amax(0)).amax(0)


def best_action(critics: Critics, observations: Tensor, candidates: Tensor) -> Tensor:
    best = critics.members[0](beside(observations, candidates)).argmax(0, keepdim=True)
    return candidates.take_along_dim(best, dim=0)[0]


class ContinuousBCQ(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.vae = VAE(problem, config.vae_hidden)
        self.actor = MLP(problem.observation_size + problem.action_size, config.hidden, problem.action_size)
        self.critic = Critics(problem, config.hidden)
        self.target_actor, self.target = Target(self.actor, config.tau), Target(self.critic, config.tau)

    def optimizers(self) -> dict[str, Adam]:
        return dict.fromkeys(["vae", "actor", "critic"], Adam(self.config.lr))

    def propose(self, actor: nn.Module, observations: Tensor, count: int) -> Tensor:
        plausible = torch.tanh(self.vae.sample_unsquashed(observations, count))
        shift = self.config.perturbation * torch.tanh(actor(beside(observations, plausible)))
        return torch.clamp(plausible + shift, -1, 1)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        candidates = self.propose(self.target_actor, batch.next_observations, self.config.candidates)
        target = batch.backup(
            best_value(self.target(batch.next_observations, candidates), self.config.pessimism)
        )
        logged = self.critic(batch.observations, batch.actions)
        proposed = self.critic(batch.observations, self.propose(self.actor, batch.observations, 1))[0].mean()
        return {
            "vae": self.vae.loss(batch),
            "critic": (logged - target).square().mean(-1).sum(),
            "actor": -proposed,
            "q_logged": logged.mean(),
            "q_proposed": proposed,
        }

    def act(self, observations: Tensor) -> Tensor:
        candidates = self.propose(self.actor, observations, self.config.acting_candidates)
        return best_action(self.critic, observations, candidates)


class DiscreteBCQ(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.behaviour = observation_network(problem, config.hidden, problem.action_size)
        self.critic = observation_network(problem, config.hidden, problem.action_size)
        self.target = Target(self.critic, config.tau)

    def optimizers(self) -> dict[str, Adam]:
        return dict.fromkeys(["behaviour", "critic"], Adam(self.config.lr))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        chosen = self.act(batch.next_observations)[:, None]
        proposed = self.target(batch.next_observations).gather(-1, chosen)[:, 0]
        logged = (self.critic(batch.observations) * batch.actions).sum(-1)
        logits = self.behaviour(batch.observations)
        return {
            "behaviour": functional.cross_entropy(logits, batch.actions) + 0.01 * logits.square().mean(),
            "critic": functional.smooth_l1_loss(logged, batch.backup(proposed)),
            "q_logged": logged.mean(),
            "q_proposed": proposed.mean(),
        }

    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        logits = self.behaviour(observations)
        allowed = (logits - logits.amax(-1, keepdim=True)).exp() >= self.config.threshold
        return torch.where(allowed, self.critic(observations), -torch.inf).argmax(-1)


def train(data: Data, run: Run) -> Policy:
    algorithm = DiscreteBCQ if Problem.of(data).discrete_actions else ContinuousBCQ
    return fit(algorithm, Config(**run.config), data, run)


train_many = stack_seeds(train)
