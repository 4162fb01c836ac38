"""What an algorithm declares."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from offbench.engine.batch import Batch
from offbench.engine.problem import Problem


@dataclass(frozen=True)
class Settings:
    """The settings that the engine reads. An algorithm's `Config` adds its own."""

    batch_size: int = 256
    """A batch as large as the log is the whole log, not a sample of it."""
    discount: float | None = None
    """None is the task's."""
    standardize: bool = True
    """Give networks continuous observations with zero mean and unit spread."""
    return_range: float | None = None
    """Scale rewards so that the best and the worst logged episode lie this far apart."""
    reward_scale: float = 1.0
    reward_shift: float = 0.0

    def __post_init__(self) -> None:
        if self.batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {self.batch_size}.")
        if self.discount is not None and not 0 <= self.discount <= 1:
            raise ValueError(f"discount must lie between 0 and 1, not {self.discount}.")


@dataclass(frozen=True)
class Adam:
    lr: float
    cosine: bool = False
    """Decay the rate to zero over the run."""


class Target(nn.Module):
    """A copy of a trained network that moves `tau` of the way towards it after each update."""

    def __init__(self, source: nn.Module, tau: float) -> None:
        super().__init__()
        self.network = copy.deepcopy(source).requires_grad_(False)
        self.tau = tau
        self._source = (source,)  # In a tuple, so that it does not become a submodule.

    def follows(self, network: nn.Module) -> bool:
        return self._source[0] is network

    def forward(self, *inputs: Tensor) -> Tensor:
        with torch.no_grad():
            values: Tensor = self.network(*inputs)
        return values


class Algorithm(nn.Module):
    """Networks, built in `__init__` as attributes, and their losses."""

    def __init__(self, config: Any, problem: Problem) -> None:
        super().__init__()
        self.config = config
        self.problem = problem

    def optimizers(self) -> dict[str, Adam]:
        """The attributes to train, by name."""
        raise NotImplementedError

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """A scalar for each name in `optimizers`, which trains that network alone. Others are only logged.

        It may be traced once and replayed: it must not branch on, or read back, the values of tensors.
        """
        raise NotImplementedError

    def act(self, observations: Tensor) -> Tensor:
        """Action indices, or continuous actions in [-1, 1]."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.losses(batch)
