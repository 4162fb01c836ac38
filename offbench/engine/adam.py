"""Adam on a flat buffer. Its scalars are tabulated by the host, so the step needs no powers or cosines."""

import numpy as np
import torch
from torch import Tensor

from offbench.data import Array
from offbench.engine.algorithm import Adam

BETAS, EPSILON = (0.9, 0.999), 1e-8


def tabulate(adam: Adam, done: Array, total: int) -> list[Array]:
    """The step size, epsilon and weight shrinkage for the updates that follow `done` others."""
    taken = done // adam.every + 1
    rate = adam.lr * np.minimum(1, (done + 1) / max(adam.warmup * total, 1))
    if adam.cosine:
        rate *= 0.5 * (1 + np.cos(np.pi * done / total))
    correction = np.sqrt(1 - BETAS[1] ** taken)
    return [rate * correction / (1 - BETAS[0] ** taken), EPSILON * correction, 1 - rate * adam.weight_decay]


def _flushed(moment: Tensor) -> Tensor:
    # A dead unit's moments decay into denormal numbers, which CPUs are many times slower at.
    return torch.where(moment.abs() < 1e-30, 0.0, moment)


def apply(
    adam: Adam, scalars: Tensor, gradient: Tensor, weights: Tensor, mean: Tensor, square: Tensor
) -> None:
    rate, epsilon, shrinkage = scalars
    if adam.max_norm is not None:
        gradient = gradient * (adam.max_norm / (gradient.norm() + 1e-6)).clamp(max=1)
    if adam.weight_decay:
        weights.mul_(shrinkage)
    mean.copy_(_flushed(mean + (1 - BETAS[0]) * (gradient - mean)))
    square.copy_(_flushed(BETAS[1] * square + (1 - BETAS[1]) * gradient * gradient))
    weights.sub_(rate * mean / (square.sqrt() + epsilon))
    if adam.bounds:
        weights.clamp_(*adam.bounds)
