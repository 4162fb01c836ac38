"""The policy-gradient estimator behind every method, on episodes padded as in `engine.returns`."""

import torch
from torch import Tensor

from offbench.collect.settings import Settings
from offbench.engine.returns import (
    discounted_return,
    discounts,
    generalized_advantages,
    log_importance_ratios,
    returns_to_go,
)

# An episode this much likelier than when it was logged already decides the gradient. More would overflow.
MAX_LOG_WEIGHT = 20.0


def credits(
    settings: Settings, rewards: Tensor, values: Tensor, next_values: Tensor
) -> tuple[Tensor, Tensor]:
    """What multiplies each step's score function, and what the critic should have predicted there."""
    discount = settings.discount
    if settings.credit == "gae":
        targets = values + generalized_advantages(
            rewards, values, next_values, discount, settings.trace_decay
        )
    else:
        targets = returns_to_go(rewards, discount)
    step_weights = discounts(rewards, discount if settings.discount_steps else 1.0)
    if settings.credit == "episode":
        credit = discounted_return(rewards, discount)[:, None].expand_as(rewards)
    else:
        credit = step_weights * targets
    return (credit - step_weights * values if settings.baseline else credit), targets


def other_steps_weights(log_probs: Tensor, behaviour_log_probs: Tensor) -> Tensor:
    """The factor that turns each step's own importance ratio into that of its whole episode."""
    whole = log_importance_ratios(log_probs, behaviour_log_probs)[:, -1:].clamp(max=MAX_LOG_WEIGHT)
    return (whole - (log_probs - behaviour_log_probs)).exp().detach()


def surrogate(settings: Settings, log_ratios: Tensor, credit: Tensor) -> Tensor:
    """One term per step. The gradient of an episode's sum of terms estimates the gradient of the return."""
    ratios = log_ratios.exp()
    if settings.clip is None:
        return ratios * credit
    return torch.minimum(ratios * credit, ratios.clamp(1 - settings.clip, 1 + settings.clip) * credit)


def kl_divergence(log_ratios: Tensor) -> Tensor:
    """KL(behaviour ‖ policy) per step, from the behaviour's own actions: unbiased and never negative."""
    return (log_ratios.expm1() - log_ratios).mean(-1)
