"""Returns, advantages and importance ratios.

Time is the last axis, and episodes shorter than that axis are padded with zeros (see `pad_episodes`).
Everything is differentiable and keeps the dtype and device of its input.
"""

import torch
from torch import Tensor
from torch.nn import functional


def step_mask(lengths: Tensor) -> Tensor:
    """An (episodes, longest) mask that is true at real steps. Indexing with it undoes `pad_episodes`."""
    return torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None]


def pad_episodes(steps: Tensor, lengths: Tensor) -> Tensor:
    """Rows in episode order, (steps, ...), as (episodes, longest, ...) with zeros after each episode."""
    mask = step_mask(lengths)
    return steps.new_zeros(*mask.shape, *steps.shape[1:]).index_put((mask,), steps)


def discounts(rewards: Tensor, discount: float) -> Tensor:
    """1, discount, discount², ... for each step of `rewards`."""
    weights: Tensor = discount ** torch.arange(rewards.shape[-1], dtype=rewards.dtype, device=rewards.device)
    return weights


def discounted_return(rewards: Tensor, discount: float) -> Tensor:
    """The discounted sum of each episode's rewards."""
    return (rewards * discounts(rewards, discount)).sum(-1)


def returns_to_go(rewards: Tensor, discount: float) -> Tensor:
    """At each step, the sum of the rewards from that step on, discounted from that step."""
    # Doubling the span takes log T passes and never divides by a vanishing power of the discount.
    returns, span = rewards, 1
    while span < rewards.shape[-1]:
        returns = returns + discount**span * functional.pad(returns[..., span:], (0, span))
        span *= 2
    return returns


def generalized_advantages(
    rewards: Tensor, values: Tensor, next_values: Tensor, discount: float, trace_decay: float
) -> Tensor:
    """GAE(λ) with λ = `trace_decay`. `next_values` is zero after a terminal step, not after a time-out."""
    return returns_to_go(rewards + discount * next_values - values, discount * trace_decay)


def log_importance_ratios(target_log_probs: Tensor, behaviour_log_probs: Tensor) -> Tensor:
    """At each step, the log of the product of the policies' ratios up to and including that step.

    The last entry is the whole episode's, since padding adds nothing. The product itself leaves the range
    of a float within a few hundred steps.
    """
    return (target_log_probs - behaviour_log_probs).cumsum(-1)
