"""What an algorithm declares."""

import copy
from dataclasses import dataclass
from typing import Any, Literal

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
    precision: Literal["auto", "float32"] = "auto"
    """With auto, a compiled step multiplies wide hidden layers in bfloat16, on a CPU that has it."""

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
    warmup: float = 0.0
    """The share of the run over which the rate rises from zero."""
    every: int = 1
    """Step on only the last of so many updates."""
    weight_decay: float = 0.0
    """Decoupled, as in AdamW."""
    max_norm: float | None = None
    """Of the network's whole gradient."""
    bounds: tuple[float, float] | None = None
    """Put every weight back between these after a step."""


@dataclass(frozen=True)
class Windows:
    """Batches of `length` consecutive steps, in a new second dimension.

    `extras["mask"]` is 0 where a window runs past the end of its episode.
    """

    length: int
    from_episode_starts: bool = False


class Target(nn.Module):
    """A copy of a trained network that moves `tau` of the way towards it after every so many updates."""

    def __init__(self, source: nn.Module, tau: float, every: int = 1) -> None:
        super().__init__()
        self.network = copy.deepcopy(source).requires_grad_(False)
        self.tau, self.every = tau, every
        self._source = (source,)  # In a tuple, so that it does not become a submodule.

    def follows(self, network: nn.Module) -> bool:
        return self._source[0] is network

    def forward(self, *inputs: Tensor) -> Tensor:
        with torch.no_grad():
            values: Tensor = self.network(*inputs)
        return values


class Algorithm(nn.Module):
    """Networks, built in `__init__` as attributes, and their losses."""

    windows: Windows | None = None
    needs_next_actions = False
    """Adds `extras["next_actions"]`, and `extras["has_next"]`, which is 0 at an episode's end."""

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
