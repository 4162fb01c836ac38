"""The sizes that networks are built for, and the translation between a task's units and theirs."""

from dataclasses import dataclass

import numpy as np
import torch
from gymnasium.spaces import Discrete
from torch import Tensor, nn

from offbench.data import Array, Data, FlatSpace


@dataclass(frozen=True)
class Problem:
    """Networks see discrete values one-hot, and continuous actions in [-1, 1]."""

    observation_size: int
    action_size: int
    discrete_observations: bool
    discrete_actions: bool

    @classmethod
    def of(cls, data: Data) -> "Problem":
        spaces = data.observation_space, data.action_space
        observation_size, action_size = (int(s.n) if isinstance(s, Discrete) else s.shape[0] for s in spaces)
        return cls(observation_size, action_size, *(isinstance(space, Discrete) for space in spaces))


class Codec(nn.Module):
    """Encodes the values of one space for networks, and decodes their answers."""

    center: Tensor
    scale: Tensor

    def __init__(self, size: int, discrete: bool) -> None:
        super().__init__()
        self.discrete = discrete
        # A discrete space keeps its values in `center`.
        self.register_buffer("center", torch.zeros(size, dtype=torch.int64 if discrete else torch.float32))
        self.register_buffer("scale", torch.ones(size))

    def forward(self, values: Tensor) -> Tensor:
        if self.discrete:
            return (values[..., None] == self.center).float()
        return (values - self.center) / self.scale

    def decode(self, answers: Tensor) -> Tensor:
        """Indices or values in [-1, 1], as the task's own actions."""
        return self.center[answers] if self.discrete else self.center + self.scale * answers.clamp(-1, 1)

    def _set(self, center: Array, scale: Array) -> None:
        self.center.copy_(torch.tensor(center))
        self.scale.copy_(torch.tensor(np.where(scale > 0, scale, 1)))

    def fit_space(self, space: FlatSpace, values: Array) -> None:
        """Map the space onto [-1, 1]. Where it has no bound, the logged values supply one."""
        if isinstance(space, Discrete):
            self.center.copy_(int(space.start) + torch.arange(int(space.n)))
            return
        low, high = space.low.astype(np.float64), space.high.astype(np.float64)
        if not space.is_bounded():
            low = np.where(np.isfinite(low), low, values.min(axis=0))
            high = np.where(np.isfinite(high), high, values.max(axis=0))
        self._set((low + high) / 2, (high - low) / 2)

    def fit_moments(self, values: Array) -> None:
        """Map the values to zero mean and unit spread."""
        mean = values.mean(axis=0, dtype=np.float64)
        # In pieces: `std` would make a float64 copy of the whole log.
        pieces = np.array_split(values, len(values) // 65_536 + 1)
        spread = np.sqrt(sum(np.square(piece - mean).sum(axis=0) for piece in pieces) / len(values))
        # The floor is relative, so that a sensor's unit does not matter.
        self._set(mean, np.where(spread > 1e-6 * np.abs(mean), spread, 0))
