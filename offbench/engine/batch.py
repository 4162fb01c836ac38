"""The transitions of one update."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Observations and actions are encoded as `Problem` says."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    next_observations: Tensor
    discounts: Tensor
    """Zero where the episode terminated. A time-out keeps its discount."""
    progress: Tensor
    """The share of this fit's updates that are done."""
    extras: dict[str, Tensor]
    """The same rows of the `extras` given to `fit`."""

    def backup(self, next_values: Tensor) -> Tensor:
        """The one-step Bellman target, which no gradient flows through."""
        return self.rewards + self.discounts * next_values.detach()
