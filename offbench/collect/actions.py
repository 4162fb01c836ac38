"""Distributions over an action space, given a network's outputs."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from offbench.collect.batches import Array
from offbench.errors import InputError

# tanh(3) is 0.995. Further out, float32 actions would pile up on the last few values below the bound.
MEAN_LIMIT = 3.0


class Categorical:
    """Discrete actions, from logits. A MultiDiscrete space is one choice among all its combinations."""

    def __init__(self, space: spaces.Discrete[Any] | spaces.MultiDiscrete) -> None:
        self.counts = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        self.size = math.prod(int(count) for count in self.counts.flat)
        combinations = np.indices(tuple(self.counts.flat)).reshape(self.counts.size, -1).T
        self.start = space.start
        self.choices = (combinations.reshape(self.size, *self.counts.shape) + self.start).astype(space.dtype)

    def sample(self, logits: Array, rng: np.random.Generator) -> Array:
        actions: Array = self.choices[(logits + rng.gumbel(size=logits.shape)).argmax(1)]
        return actions

    def latent(self, actions: Array) -> Array:
        """The index of each action's logit."""
        digits = (actions - self.start).reshape(len(actions), -1).T
        return np.asarray(np.ravel_multi_index(tuple(digits), tuple(self.counts.flat)))

    def log_prob(self, logits: Array, actions: Array) -> Array:
        logits = logits.astype(np.float64)
        chosen = logits[np.arange(len(logits)), self.latent(actions)]
        log_probs: Array = chosen - np.logaddexp.reduce(logits, axis=1)
        return log_probs


class Gaussian:
    """Continuous actions: a Gaussian, squashed by tanh into the space's bounds where it has them.

    Clipping would put point masses on the bounds, and those have no density to log.
    """

    def __init__(self, space: spaces.Box, log_std: Array | float) -> None:
        self.space = space
        self.size = space.low.size
        self.std = np.exp(np.broadcast_to(log_std, self.size), dtype=np.float64)
        self.squashed = space.is_bounded()
        if self.squashed:
            low, high = space.low.ravel(), space.high.ravel()
            self.radius = (high.astype(np.float64) - low) / 2
            self.centre = low + self.radius
            self.inner_low, self.inner_high = np.nextafter(low, high), np.nextafter(high, low)

    def mean(self, outputs: Array) -> Array:
        return MEAN_LIMIT * np.tanh(outputs / MEAN_LIMIT) if self.squashed else outputs

    def sample(self, outputs: Array, rng: np.random.Generator) -> Array:
        actions = self.mean(outputs) + self.std * rng.standard_normal(outputs.shape)
        if self.squashed:
            # Rounding must not land on a bound, where the density is zero.
            actions = self.centre + self.radius * np.tanh(actions)
            actions = np.minimum(np.maximum(actions, self.inner_low), self.inner_high)
        return np.asarray(actions, dtype=self.space.dtype).reshape(len(outputs), *self.space.shape)

    def latent(self, actions: Array) -> Array:
        """The Gaussian's draws that give these actions."""
        flat = actions.reshape(len(actions), -1).astype(np.float64)
        if not self.squashed:
            return flat
        inside = np.nextafter(1.0, 0.0)
        return np.asarray(np.arctanh(np.clip((flat - self.centre) / self.radius, -inside, inside)))

    def log_prob(self, outputs: Array, actions: Array) -> Array:
        latent = self.latent(actions)
        log_density = -0.5 * ((latent - self.mean(outputs)) / self.std) ** 2
        log_density -= np.log(self.std * math.sqrt(2 * math.pi))
        if self.squashed:
            log_density += np.log(np.cosh(latent) ** 2 / self.radius)
        return np.asarray(log_density.sum(1))


def distribution_for(space: Space[Any], log_std: Array | float) -> Categorical | Gaussian:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return Categorical(space)
    if isinstance(space, spaces.Box) and np.issubdtype(space.low.dtype, np.floating):
        unbounded = not (space.bounded_below.any() or space.bounded_above.any())
        if unbounded or (space.is_bounded() and (space.low < space.high).all()):
            return Gaussian(space, log_std)
    raise InputError(
        "Actions must be Discrete, MultiDiscrete, or a Box of floats with a range in every dimension or "
        f"bounds in none, not {space}."
    )
