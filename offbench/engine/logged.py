"""Quantities that are worked out once from a whole log."""

import numpy as np
import torch

from offbench.data import Array, Data
from offbench.engine import returns


def returns_to_go(data: Data, discount: float) -> Array:
    """For each row, the discounted rewards from there to the end of its logged episode."""
    starts, lengths, result = data.episode_starts, data.episode_lengths, np.empty(len(data), dtype=np.float32)
    # Episodes of one length at a time: padding all to the longest could take far more memory than the log.
    for length in np.unique(lengths):
        rows = starts[lengths == length, None] + np.arange(length)
        result[rows] = returns.returns_to_go(torch.tensor(data.rewards[rows]).double(), discount).numpy()
    return result
