"""Fitted Q evaluation (Le et al., 2019) with an ensemble of networks, over a finite horizon."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from offbench.data import Data, Run
from offbench.engine import MLP, Adam, Algorithm, Batch, Policy, Problem, Settings, Target, fit
from offbench.ope.common import Answers, Estimate, Fitting, discounted_steps, unavailable

MEMBERS = 4
STUDENT_T = 3.182
"""The 97.5% quantile for MEMBERS - 1 degrees of freedom."""
STEPS_PER_BACKUP, STEP_RANGE = 120, (2_000, 30_000)
SETTLED_WITHIN = 0.05


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    discount: float
    horizon: int
    steps: int
    reward_bounds: tuple[float, float]
    hidden: tuple[int, ...] = (128, 128)
    lr: float = 1e-3
    tau: float = 0.1


class Ensemble(nn.Module):
    """The mean reward per step that is left, which has one scale whatever the horizon."""

    def __init__(self, problem: Problem, hidden: tuple[int, ...]) -> None:
        super().__init__()
        inputs = problem.observation_size + problem.action_size + 1
        self.members = nn.ModuleList(MLP(inputs, hidden, 1) for _ in range(MEMBERS))

    def forward(self, observations: Tensor, actions: Tensor, share_left: Tensor) -> Tensor:
        inputs = torch.cat([observations, actions, 2 * share_left[:, None] - 1], dim=-1)
        return torch.stack([member(inputs).squeeze(-1) for member in self.members])


class FQE(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.rate = Ensemble(problem, config.hidden)
        self.target = Target(self.rate, config.tau)
        self.trailing = Target(self.rate, min(1, 10 / config.steps))

    def optimizers(self) -> dict[str, Adam]:
        return {"rate": Adam(self.config.lr, cosine=True)}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        config = self.config
        # The dynamics do not depend on the clock, so any transition teaches about any number of steps left.
        # Short remainders are drawn more often: every longer one is built on them.
        left = 1 + (torch.rand_like(batch.rewards).square() * config.horizon).floor()
        now, ahead, whole = (discounted_steps(config.discount, n) for n in (left, left - 1, config.horizon))
        next_rate = self.target(batch.next_observations, batch.extras["next_actions"], ahead / whole)
        target = batch.backup(ahead * next_rate.clamp(*config.reward_bounds)) / now
        errors = (self.rate(batch.observations, batch.actions, now / whole) - target).square()
        return {"rate": (batch.extras["weights"].T * errors).mean(-1).sum()}


def neural_fqe(data: Data, answers: Answers, fitting: Fitting) -> Estimate:
    rows, starts = answers.rows, answers.start_rows
    assert rows is not None
    assert starts is not None
    whole = discounted_steps(fitting.discount, data.horizon)
    steps = fitting.steps or int(np.clip(STEPS_PER_BACKUP * whole, *STEP_RANGE))
    scale = float(np.abs(data.rewards).mean(dtype=np.float64)) or 1.0
    # After a termination the reward is zero.
    extremes = [
        float(data.rewards.min()),
        float(data.rewards.max()),
        *([0] if data.terminations.any() else []),
    ]
    config = Config(
        discount=fitting.discount,
        horizon=data.horizon,
        steps=steps,
        reward_scale=1 / scale,
        reward_bounds=(min(extremes) / scale, max(extremes) / scale),
    )
    # Each member weights the episodes differently, so that their spread reflects the size of the log.
    episodes = np.cumsum(data.timesteps == 0) - 1
    weights = np.random.default_rng(fitting.seed).exponential(size=(episodes[-1] + 1, MEMBERS))
    weights = (weights / weights.mean(0)).astype(np.float32)
    columns: dict[str, Any] = {name: array[rows] for name, array in data.arrays().items()}
    asked = replace(data, **columns)
    report = fitting.on_progress or (lambda done, total: None)
    run = Run(steps, fitting.seed, device=fitting.device, on_log=lambda step, _: report(step, steps))
    with torch.random.fork_rng(devices=[]):
        encode = Policy(FQE(config, Problem.of(data))).fit_units(asked).actions
        next_actions = encode(torch.tensor(answers.next_actions)).numpy()
        fitted = fit(
            FQE, config, asked, run, extras={"next_actions": next_actions, "weights": weights[episodes[rows]]}
        )

    inputs = (
        fitted.observations(torch.tensor(data.observations[starts])),
        encode(torch.tensor(answers.start_actions)),
    )

    def values(name: str) -> np.ndarray:
        rates = fitted.algorithm.get_submodule(name)(*inputs, torch.ones(len(starts)))
        clipped = rates.clamp(*config.reward_bounds).double().numpy()
        return np.asarray(whole * scale * np.average(clipped, axis=1, weights=weights[episodes[starts]].T))

    final, earlier = values("target"), values("trailing")
    if not np.isfinite(final).all():
        return unavailable("the fit diverged")
    value, margin = float(final.mean()), STUDENT_T * float(final.std(ddof=1))
    lowest, highest = (whole * scale * bound for bound in config.reward_bounds)
    return {
        "value": value,
        "low": min(value, max(value - margin, lowest)),
        "high": max(value, min(value + margin, highest)),
        "settled": bool(abs(value - earlier.mean()) <= SETTLED_WITHIN * max(abs(value), whole * scale / 10)),
    }
