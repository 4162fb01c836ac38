"""The online learner: roll out a batch of episodes, then climb the policy gradient on it."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from gymnasium.wrappers.utils import RunningMeanStd
from torch import Tensor, nn

from offbench.collect.actions import MEAN_LIMIT, Categorical, Gaussian, distribution_for
from offbench.collect.batches import features
from offbench.collect.gradient import credits, kl_divergence, other_steps_weights, surrogate
from offbench.collect.policies import NetworkPolicy
from offbench.collect.rollout import Episodes
from offbench.collect.settings import Settings
from offbench.engine.networks import MLP
from offbench.engine.returns import pad_episodes, returns_to_go, step_mask

MIN_STD = 1e-4


class Actor(nn.Module):
    """The differentiable twin of `NetworkPolicy`."""

    def __init__(self, inputs: int, distribution: Categorical | Gaussian, settings: Settings) -> None:
        super().__init__()
        self.distribution = distribution
        self.network = MLP(inputs, settings.actor_hidden, distribution.size, activation=nn.Tanh)
        self.log_std = nn.Parameter(torch.full((distribution.size,), math.log(settings.initial_std)))
        # A first policy that ignores its observations explores evenly.
        _initialize(self.network, output_gain=0.01)

    def forward(self, inputs: Tensor, latents: Tensor) -> Tensor:
        """Log-probabilities, less the terms that no parameter touches, since those cancel in every ratio."""
        outputs: Tensor = self.network(inputs)
        if isinstance(self.distribution, Categorical):
            return outputs.log_softmax(1).gather(1, latents[:, None])[:, 0]
        mean = MEAN_LIMIT * (outputs / MEAN_LIMIT).tanh() if self.distribution.squashed else outputs
        return -0.5 * ((latents - mean) / self.log_std.exp()).square().sum(1) - self.log_std.sum()


def _linear_layers(network: MLP) -> list[nn.Linear]:
    return [layer for layer in network if isinstance(layer, nn.Linear)]


def _initialize(network: MLP, output_gain: float) -> None:
    for layer in _linear_layers(network):
        nn.init.orthogonal_(layer.weight, output_gain if layer is network[-1] else math.sqrt(2))
        nn.init.zeros_(layer.bias)


class Steps(NamedTuple):
    """Episodes as the update reads them: one row per step, but for `lengths`."""

    inputs: Tensor
    latents: Tensor
    log_probs: Tensor
    credit: Tensor
    targets: Tensor
    lengths: Tensor


class Learner:
    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], settings: Settings, seed: int
    ) -> None:
        self.observation_space, self.action_space, self.settings = observation_space, action_space, settings
        inputs = spaces.flatdim(observation_space)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.actor = Actor(inputs, distribution_for(action_space, 0.0), settings)
            self.critic = MLP(inputs, settings.critic_hidden, 1, activation=nn.Tanh)
            _initialize(self.critic, output_gain=1.0)
        self.optimizer = torch.optim.Adam(
            [*self.actor.parameters(), *self.critic.parameters()], settings.learning_rate, fused=True
        )
        self.input_moments = RunningMeanStd(shape=(inputs,))
        self.return_moments = RunningMeanStd()
        self.batches: deque[Steps] = deque(maxlen=settings.kept_batches)

    def policy(self) -> NetworkPolicy:
        """A frozen copy of the current policy."""
        arrays = {
            "input_mean": self.input_moments.mean,
            "input_std": np.sqrt(self.input_moments.var) + MIN_STD,
            "log_std": self.actor.log_std.detach().numpy(),
        }
        for i, layer in enumerate(_linear_layers(self.actor.network)):
            arrays[f"weight_{i}"] = layer.weight.detach().numpy().T
            arrays[f"bias_{i}"] = layer.bias.detach().numpy()
        copies = {name: np.array(array, dtype=np.float32, order="C") for name, array in arrays.items()}
        return NetworkPolicy(copies, self.observation_space, self.action_space)

    def update(self, episodes: Episodes, learning_rate: float, rng: np.random.Generator) -> float:
        """Learns from episodes of the current policy. Returns how far that moved it, as a KL divergence."""
        settings = self.settings
        lengths = torch.as_tensor(episodes.lengths)
        rewards = pad_episodes(torch.as_tensor(episodes.rewards), lengths)
        self.return_moments.update(returns_to_go(rewards, settings.discount)[step_mask(lengths)].numpy())
        self.batches.append(newest := self.prepare(episodes))
        steps = Steps(*map(torch.cat, zip(*self.batches, strict=True)))
        self.optimizer.param_groups[0]["lr"] = learning_rate
        for _ in range(settings.epochs):
            order = torch.as_tensor(rng.permutation(len(steps.inputs)))
            for rows in order.chunk(settings.minibatches):
                self.optimizer.zero_grad()
                loss = -self.objective(steps, rows)
                if settings.baseline:
                    loss = (
                        loss + (self.critic(steps.inputs[rows])[:, 0] - steps.targets[rows]).square().mean()
                    )
                loss.backward()
                for network in (self.actor, self.critic):
                    nn.utils.clip_grad_norm_(network.parameters(), settings.max_gradient_norm, foreach=True)
                self.optimizer.step()
            with torch.no_grad():
                kl = float(kl_divergence(self.actor(newest.inputs, newest.latents) - newest.log_probs))
            if settings.kl_limit is not None and kl > settings.kl_limit:
                break
        # Only now, so that the update starts from exactly the policy that acted.
        self.input_moments.update(features(self.observation_space, episodes.observations))
        return kl

    @torch.no_grad()
    def prepare(self, episodes: Episodes) -> Steps:
        policy = self.policy()
        inputs = torch.as_tensor(policy.inputs(episodes.observations))
        latents = torch.as_tensor(policy.distribution.latent(episodes.actions))
        latents = latents.float() if latents.is_floating_point() else latents
        lengths = torch.as_tensor(episodes.lengths)
        rewards = torch.as_tensor(episodes.rewards / self.reward_scale, dtype=torch.float32)

        values = self.critic(inputs)[:, 0]
        next_values = values.roll(-1)
        final_inputs = torch.as_tensor(policy.inputs(episodes.final_observations))
        next_values[lengths.cumsum(0) - 1] = self.critic(final_inputs)[:, 0]
        next_values[torch.as_tensor(episodes.terminations)] = 0

        padded = (pad_episodes(column, lengths) for column in (rewards, values, next_values))
        credit, targets = (column[step_mask(lengths)] for column in credits(self.settings, *padded))
        if self.settings.standardize:
            credit = (credit - credit.mean()) / (credit.std(correction=0) + 1e-8)
        return Steps(inputs, latents, self.actor(inputs, latents), credit, targets, lengths)

    @property
    def reward_scale(self) -> float:
        """The root mean square of the returns so far, which keeps the critic's targets near 1."""
        return math.sqrt(self.return_moments.var + self.return_moments.mean**2) + 1e-8

    def objective(self, steps: Steps, rows: Tensor) -> Tensor:
        """The mean surrogate over `rows`."""
        credit = steps.credit
        if self.settings.importance == "episode":
            with torch.no_grad():
                current = pad_episodes(self.actor(steps.inputs, steps.latents), steps.lengths)
            weights = other_steps_weights(current, pad_episodes(steps.log_probs, steps.lengths))
            credit = credit * weights[step_mask(steps.lengths)]
        log_ratios = self.actor(steps.inputs[rows], steps.latents[rows]) - steps.log_probs[rows]
        return surrogate(self.settings, log_ratios, credit[rows]).mean()

    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain values only, so that loading it runs no code."""
        moments = (self.input_moments, self.return_moments)
        return {
            "actor": self.actor.state_dict(),
            "critic": self.critic.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "moments": [(torch.as_tensor(m.mean), torch.as_tensor(m.var), m.count) for m in moments],
            "batches": [tuple(batch) for batch in self.batches],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.actor.load_state_dict(state["actor"])
        self.critic.load_state_dict(state["critic"])
        self.optimizer.load_state_dict(state["optimizer"])
        for moments, saved in zip((self.input_moments, self.return_moments), state["moments"], strict=True):
            moments.mean, moments.var, moments.count = saved[0].numpy(), saved[1].numpy(), saved[2]
        self.batches.extend(Steps(*batch) for batch in state["batches"])
