"""The exact bias and variance of each gradient estimator, by summing over every episode of a small MDP."""

from typing import NamedTuple

import torch
from tabulate import tabulate
from torch import Tensor

from offbench.collect.gradient import credits, kl_divergence, other_steps_weights, surrogate
from offbench.collect.settings import Settings, settings_for

HORIZON = 4
DISCOUNT = 0.9

# Action 0 pays now and tends back to state 0. Action 1 pays less and tends on to state 2, which pays most.
START = torch.tensor([0.6, 0.3, 0.1], dtype=torch.float64)
REWARDS = torch.tensor([[1.0, 0.5], [1.5, 1.0], [3.0, 4.0]], dtype=torch.float64)
TRANSITIONS = torch.tensor(
    [
        [[0.8, 0.1, 0.1], [0.2, 0.7, 0.1]],
        [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]],
        [[0.5, 0.3, 0.2], [0.1, 0.2, 0.7]],
    ],
    dtype=torch.float64,
)
LOGITS = torch.tensor([[0.0, 0.3], [0.0, -0.2], [0.0, 0.5]], dtype=torch.float64)


class Quality(NamedTuple):
    """Of the estimate from one episode. Both figures are relative to the exact gradient's length."""

    bias: float
    variance: float
    kl: float


def state_values(logits: Tensor) -> Tensor:
    """The value of each state at each step, by backward induction."""
    values = [torch.zeros_like(START)]
    for _ in range(HORIZON):
        values.insert(0, (logits.softmax(1) * (REWARDS + DISCOUNT * TRANSITIONS @ values[0])).sum(1))
    return torch.stack(values[:-1])


def exact_gradient(logits: Tensor) -> Tensor:
    logits = logits.clone().requires_grad_()
    return torch.autograd.grad(START @ state_values(logits)[0], logits)[0]


def assess(settings: Settings, lag: float = 0.0) -> Quality:
    """The episodes come from an older policy, whose logit for action 1 is lower by `lag` in every state."""
    steps = torch.cartesian_prod(*[torch.arange(REWARDS.numel())] * HORIZON)
    states, actions = steps // REWARDS.shape[1], steps % REWARDS.shape[1]
    old_log_probs = (LOGITS - lag * torch.tensor([0.0, 1.0])).log_softmax(1)[states, actions]
    moves = TRANSITIONS[states[:, :-1], actions[:, :-1], states[:, 1:]].prod(1)
    chances = START[states[:, 0]] * moves * old_log_probs.sum(1).exp()

    # Like the learner's critic, this one cannot see the clock, so it is only roughly right.
    values = state_values(LOGITS).mean(0)[states]
    next_values = torch.nn.functional.pad(values[:, 1:], (0, 1))
    credit, _ = credits(settings, REWARDS[states, actions], values, next_values)

    # With its own copy of the logits, each episode gets its own gradient from one backward pass.
    logits = LOGITS.repeat(len(steps), 1, 1).requires_grad_()
    log_probs = logits.log_softmax(2).flatten(1).gather(1, steps)
    if settings.importance == "episode":
        credit = credit * other_steps_weights(log_probs, old_log_probs)
    log_ratios = log_probs - old_log_probs
    estimates = torch.autograd.grad(surrogate(settings, log_ratios, credit).sum(), logits)[0].flatten(1)

    exact, mean = exact_gradient(LOGITS).flatten(), chances @ estimates
    return Quality(
        bias=float((mean - exact).norm() / exact.norm()),
        variance=float(chances @ (estimates - mean).square().sum(1) / exact.square().sum()),
        kl=float(chances @ kl_divergence(log_ratios.detach())),
    )


def table() -> str:
    fresh = [
        ("REINFORCE", settings_for("reinforce")),
        ("return-to-go", settings_for("to-go")),
        ("return-to-go, baseline", settings_for("baseline")),
        ("the same, steps not discounted", settings_for("baseline", discount_steps=False)),
        ("GAE(0.95)", settings_for("baseline", credit="gae")),
        ("GAE(0)", settings_for("baseline", credit="gae", trace_decay=0)),
    ]
    reused = [
        ("baseline, episode weights", settings_for("reuse")),
        ("baseline, step weights", settings_for("kl")),
        ("baseline, step weights, clipped", settings_for("kl", clip=0.2)),
    ]
    cases = [(0.0, *case) for case in fresh] + [(lag, *case) for lag in (0.4, 1.4) for case in reused]
    rows = []
    for lag, name, settings in cases:
        quality = assess(settings.model_copy(update={"discount": DISCOUNT}), lag)
        rows.append((name, quality.kl, quality.bias, quality.variance))
    headers = ["Estimator", "KL from the data's policy", "Bias", "Variance"]
    return tabulate(rows, headers, tablefmt="github", floatfmt=("", ".2f", ".3f", ".1f"))


if __name__ == "__main__":
    print(table())
