"""Networks that give a distribution over actions.

They do without `torch.distributions`, whose argument checks read values back to the host.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from offbench.engine.networks import observation_network
from offbench.engine.problem import Problem

LOG_STD_RANGE = (-5.0, 2.0)


def _normal_log_density(noise: Tensor, log_std: Tensor) -> Tensor:
    return (-0.5 * noise.square() - log_std - 0.5 * math.log(2 * math.pi)).sum(-1)


class Choices(NamedTuple):
    """Actions, along a new first dimension, that stand for a policy's distribution in each state."""

    actions: Tensor
    log_probs: Tensor
    weights: Tensor

    def mean(self, values: Tensor) -> Tensor:
        """The expectation of `values`, one for each action, through which the policy's gradient flows."""
        return (self.weights * values).sum(0)


class CategoricalActor(nn.Module):
    def __init__(self, problem: Problem, hidden: Sequence[int]) -> None:
        super().__init__()
        self.logits = observation_network(problem, hidden, problem.action_size)

    def log_probs(self, observations: Tensor) -> Tensor:
        """Of every action."""
        return functional.log_softmax(self.logits(observations), dim=-1)

    def log_prob(self, observations: Tensor, actions: Tensor) -> Tensor:
        return (self.log_probs(observations) * actions).sum(-1)

    def choices(self, observations: Tensor, count: int) -> Choices:
        """All actions, whatever `count` is."""
        log_probs = self.log_probs(observations).movedim(-1, 0)
        every = torch.eye(len(log_probs), device=log_probs.device)[:, None].expand(-1, len(observations), -1)
        return Choices(every, log_probs, log_probs.exp())

    def mode(self, observations: Tensor) -> Tensor:
        return torch.argmax(self.logits(observations), dim=-1)


class GaussianActor(nn.Module):
    """A Gaussian whose mean is squashed and whose spread is the same in every state."""

    def __init__(self, problem: Problem, hidden: Sequence[int]) -> None:
        super().__init__()
        self.mean = observation_network(problem, hidden, problem.action_size)
        self.log_std = nn.Parameter(torch.zeros(problem.action_size))

    def log_prob(self, observations: Tensor, actions: Tensor) -> Tensor:
        log_std = self.log_std.clamp(*LOG_STD_RANGE)
        return _normal_log_density((actions - self.mode(observations)) / log_std.exp(), log_std)

    def choices(self, observations: Tensor, count: int) -> Choices:
        """Reparameterised samples. They are not clipped."""
        mean, log_std = self.mode(observations), self.log_std.clamp(*LOG_STD_RANGE)
        noise = torch.randn(count, *mean.shape, device=mean.device)
        log_probs = _normal_log_density(noise, log_std)
        return Choices(mean + log_std.exp() * noise, log_probs, torch.full_like(log_probs, 1 / count))

    def mode(self, observations: Tensor) -> Tensor:
        return torch.tanh(self.mean(observations))


def cloning_actor(problem: Problem, hidden: Sequence[int]) -> CategoricalActor | GaussianActor:
    """The actor that can give the likelihood of this problem's logged actions."""
    return (CategoricalActor if problem.discrete_actions else GaussianActor)(problem, hidden)


class SquashedGaussianActor(nn.Module):
    """The tanh of a Gaussian whose mean and spread depend on the state."""

    def __init__(self, problem: Problem, hidden: Sequence[int]) -> None:
        super().__init__()
        self.moments = observation_network(problem, hidden, 2 * problem.action_size)

    def sample(self, observations: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Reparameterised actions and their log-densities, `count` of each along a new first dimension."""
        raw, log_probs = self.sample_unsquashed(observations, count)
        # log(1 - tanh²), in a form that stays finite where tanh saturates.
        log_slope = 2 * (math.log(2) - raw - functional.softplus(-2 * raw))
        return torch.tanh(raw), log_probs - log_slope.sum(-1)

    def sample_unsquashed(self, observations: Tensor, count: int) -> tuple[Tensor, Tensor]:
        mean, log_std = self.moments(observations).chunk(2, dim=-1)
        log_std = log_std.clamp(*LOG_STD_RANGE)
        noise = torch.randn(count, *mean.shape, device=mean.device)
        return mean + log_std.exp() * noise, _normal_log_density(noise, log_std)

    def mode(self, observations: Tensor) -> Tensor:
        return torch.tanh(self.moments(observations).chunk(2, dim=-1)[0])
