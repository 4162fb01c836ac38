"""Behaviour policies. They run on NumPy alone, so making a dataset never imports PyTorch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from gymnasium import Space, spaces

from offbench.collect.actions import distribution_for
from offbench.collect.batches import Array, Batch, features
from offbench.errors import InputError

# In standard deviations. A feature that hardly varied in training would otherwise swamp the others.
INPUT_LIMIT = 10.0


class Behaviour(Protocol):
    def sample(self, observations: Batch, rng: np.random.Generator) -> Array:
        """One action per row, in the action space's dtype."""

    def log_prob(self, observations: Batch, actions: Array) -> Array:
        """The log of each action's probability, or of its density in the action space's own units."""


class NetworkPolicy:
    """A tanh network on standardised observations, as the learner trains it.

    `arrays` holds `input_mean`, `input_std`, `log_std`, and `weight_<i>` (inputs, outputs) and `bias_<i>`.
    """

    def __init__(
        self, arrays: Mapping[str, Array], observation_space: Space[Any], action_space: Space[Any]
    ) -> None:
        self.arrays = dict(arrays)
        self.observation_space = observation_space
        depth = sum(name.startswith("weight_") for name in arrays)
        self.layers = [(arrays[f"weight_{i}"], arrays[f"bias_{i}"]) for i in range(depth)]
        inputs, outputs = len(arrays["input_mean"]), len(arrays["log_std"])
        if (inputs, outputs) != (spaces.flatdim(observation_space), distribution_for(action_space, 0).size):
            raise InputError(
                f"A network with {inputs} inputs and {outputs} outputs does not fit "
                f"observations {observation_space} and actions {action_space}."
            )
        self.distribution = distribution_for(action_space, arrays["log_std"])

    @classmethod
    def load(cls, path: Path, observation_space: Space[Any], action_space: Space[Any]) -> "NetworkPolicy":
        with np.load(path) as arrays:
            return cls(dict(arrays), observation_space, action_space)

    def save(self, path: Path) -> None:
        np.savez(path, allow_pickle=False, **self.arrays)

    def inputs(self, observations: Batch) -> Array:
        centred = features(self.observation_space, observations) - self.arrays["input_mean"]
        return np.asarray(
            np.minimum(np.maximum(centred / self.arrays["input_std"], -INPUT_LIMIT), INPUT_LIMIT)
        )

    def outputs(self, observations: Batch) -> Array:
        hidden = self.inputs(observations)
        for weight, bias in self.layers[:-1]:
            hidden = np.tanh(hidden @ weight + bias)
        weight, bias = self.layers[-1]
        return np.asarray(hidden @ weight + bias)

    def sample(self, observations: Batch, rng: np.random.Generator) -> Array:
        return self.distribution.sample(self.outputs(observations), rng)

    def log_prob(self, observations: Batch, actions: Array) -> Array:
        return self.distribution.log_prob(self.outputs(observations), actions)


class UniformPolicy:
    """Uniform over a bounded Box."""

    def __init__(self, action_space: spaces.Box) -> None:
        self.space = action_space
        self.width = action_space.high.astype(np.float64) - action_space.low

    def sample(self, observations: Batch, rng: np.random.Generator) -> Array:
        draws = rng.random((len(observations), *self.space.shape))
        return np.asarray(self.space.low + self.width * draws, dtype=self.space.dtype)

    def log_prob(self, observations: Batch, actions: Array) -> Array:
        return np.full(len(actions), -np.log(self.width).sum())
