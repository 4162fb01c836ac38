"""Fitted Q evaluation (Le et al., 2019) with an ensemble of networks, over a finite horizon."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from offbench.data import Array, Data, Run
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


def _config(data: Data, discount: float) -> Config:
    scale = 1 / (float(np.abs(data.rewards).mean(dtype=np.float64)) or 1.0)
    # After a termination the reward is zero.
    extremes = [data.rewards.min(), data.rewards.max(), *([0] if data.terminations.any() else [])]
    bounds = scale * float(min(extremes)), scale * float(max(extremes))
    return Config(discount=discount, horizon=data.horizon, reward_scale=scale, reward_bounds=bounds)


def _row_weights(data: Data, seed: int) -> Array:
    """Each member weights the episodes differently, so that their spread reflects the size of the log."""
    episodes = data.episode_numbers
    weights = np.random.default_rng(seed).exponential(size=(episodes[-1] + 1, MEMBERS))
    return np.asarray((weights / weights.mean(0))[episodes], dtype=np.float32)


def _rates_over_the_fit(data: Data, answers: Answers, config: Config, run: Run) -> list[Array]:
    """Each member's reward rate from the start states, after each stretch of updates."""
    rows, starts, weights = answers.rows, answers.start_rows, _row_weights(data, run.seed)
    columns: dict[str, Any] = {name: array[rows] for name, array in data.arrays().items()}
    asked, history = replace(data, **columns), []

    def watch(policy: Policy) -> None:
        observations = policy.observations(torch.tensor(data.observations[starts], device=run.device))
        actions = policy.actions(torch.tensor(answers.start_actions, device=run.device))
        rates = policy.algorithm.get_submodule("target")(
            observations, actions, torch.ones_like(actions[:, 0])
        )
        clipped = rates.clamp(*config.reward_bounds).double().cpu().numpy()
        history.append(np.average(clipped, axis=1, weights=weights[starts].T))

    with torch.random.fork_rng(devices=[]):
        encode = Policy(FQE(config, Problem.of(data))).fit_units(asked).actions
        extras = {
            "next_actions": encode(torch.tensor(answers.next_actions)).numpy(),
            "weights": weights[rows],
        }
        fit(FQE, config, asked, run, extras=extras, watch=watch)
    return history


def neural_fqe(data: Data, answers: Answers, fitting: Fitting) -> Estimate:
    config, whole = _config(data, fitting.discount), discounted_steps(fitting.discount, data.horizon)
    steps = fitting.steps or int(np.clip(STEPS_PER_BACKUP * whole, *STEP_RANGE))
    report = fitting.on_progress or (lambda done, total: None)
    run = Run(steps, fitting.seed, device=fitting.device, on_log=lambda step, _: report(step, steps))
    history = _rates_over_the_fit(data, answers, config, run)
    if not np.isfinite(history[-1]).all():
        return unavailable("the fit diverged")
    rate, margin = float(history[-1].mean()), STUDENT_T * float(history[-1].std(ddof=1))
    # Settled: the targets have had time to carry rewards back over the horizon, and the last third of the
    # fit moved the estimate little. A rate of 1 is the log's mean absolute reward.
    drift = np.ptp(np.mean(history[2 * len(history) // 3 :], axis=1))
    settled = steps * config.tau >= 2 * whole and drift <= SETTLED_WITHIN * max(abs(rate), 1)
    low, high = np.clip([rate - margin, rate + margin], *config.reward_bounds).tolist()
    rates = {"value": rate, "low": min(low, rate), "high": max(high, rate)}
    return {name: value * whole / config.reward_scale for name, value in rates.items()} | {
        "settled": bool(settled)
    }
