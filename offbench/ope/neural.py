"""Fitted Q evaluation (Le et al., 2019) with an ensemble of networks, over a finite horizon."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from offbench.data import Array
from offbench.engine import Batch, Policy, Problem, Target
from offbench.ope.ensemble import (
    Ensemble,
    EnsembleSettings,
    Members,
    encoded_actions,
    fit_ensemble,
    in_chunks,
    unseen,
)
from offbench.ope.finding import Finding, Interval, UnavailableError
from offbench.ope.study import Study, discounted_steps

STEPS_PER_BACKUP, STEP_RANGE = 100, (2_000, 30_000)
SETTLED_WITHIN = 0.05
ERROR_PROBES = 16_384
RECENT_STEPS, SHARPNESS, EXTRA_DRAWS = 20, 6, 5


@dataclass(frozen=True, kw_only=True)
class Config(EnsembleSettings):
    discount: float
    horizon: int
    reward_bounds: tuple[float, float]
    tau: float = 0.1


class FQE(Ensemble):
    """It learns the mean reward per step that is left, which has one scale whatever the horizon."""

    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.networks = Members(config, problem.observation_size + problem.action_size + 1, 1)
        self.target = Target(self.networks, config.tau)

    def rates(self, network: Members | Target, observations: Tensor, actions: Tensor, left: Tensor) -> Tensor:
        """`left` is the discounted number of steps to go."""
        clock = 2 * left[:, None] / discounted_steps(self.config.discount, self.config.horizon) - 1
        return torch.squeeze(network(observations, actions, clock), -1)

    def errors(self, batch: Batch) -> Tensor:
        config = self.config
        # The dynamics do not depend on the clock, so any transition teaches about any number of steps left.
        # Short remainders are drawn more often: every longer one is built on them.
        left = 1 + (torch.rand_like(batch.rewards).square() * config.horizon).floor()
        left = batch.extras.get("steps_left", left)
        now, ahead = discounted_steps(config.discount, left), discounted_steps(config.discount, left - 1)
        next_rates = self.rates(self.target, batch.next_observations, batch.extras["next_actions"], ahead)
        target = batch.backup(ahead * next_rates.clamp(*config.reward_bounds)) / now
        return torch.square(self.rates(self.networks, batch.observations, batch.actions, now) - target)


def _config(study: Study) -> Config:
    log = study.log
    scale = 1 / (float(np.abs(log.rewards).mean(dtype=np.float64)) or 1.0)
    # After a termination the reward is zero.
    extremes = [log.rewards.min(), log.rewards.max(), *([0] if log.terminations.any() else [])]
    bounds = scale * float(min(extremes)), scale * float(max(extremes))
    return Config(discount=study.discount, horizon=log.horizon, reward_scale=scale, reward_bounds=bounds)


def _values(model: Policy, observations: Array, actions: Array, timesteps: Array) -> Array:
    """Members by rows, in the log's units."""
    fqe, config, device = model.algorithm, model.algorithm.config, model.actions.scale.device
    assert isinstance(fqe, FQE)

    def values(observations: Tensor, actions: Tensor, left: Tensor) -> Tensor:
        inputs = model.observations(observations.to(device)), model.actions(actions.to(device))
        rates = fqe.rates(fqe.target, *inputs, left.float().to(device)).clamp(*config.reward_bounds)
        return torch.div(rates.cpu() * left, config.reward_scale)

    left = discounted_steps(config.discount, (config.horizon - timesteps).clip(0).astype(np.float64))
    return in_chunks(values, observations, actions, left)


def emphasis(study: Study, actions: Array) -> Array:
    """Rows to draw from, with repeats: more of those that the log reached by acting as the policy would.

    The estimate's error is the fit's error summed along the policy's own episodes, so those are where it must
    average out. A row's weight looks only backwards, and therefore leaves its outcome unbiased.
    """
    from scipy.signal import lfilter

    gaps = np.square(encoded_actions(study, actions) - encoded_actions(study, study.log.actions)).mean(1)
    recent = lfilter([1], [1, 1 / RECENT_STEPS - 1], gaps)
    weights = np.exp(-SHARPNESS * np.searchsorted(np.sort(recent), recent) / len(recent))
    reached = np.cumsum(1 + EXTRA_DRAWS * weights / weights.mean())
    # As many for every policy, so that one compiled step serves them all.
    return np.searchsorted(reached, np.arange((1 + EXTRA_DRAWS) * len(recent)) + 0.5)


class NeuralFit:
    def __init__(
        self,
        study: Study,
        next_actions: Array,
        starts: tuple[Array, Array],
        seed: int,
        rows: Array | None = None,
    ) -> None:
        """`starts` has start states, and the policy's action in each. `rows` are those to draw from."""
        self.study, self.next_actions, config = study, next_actions, _config(study)
        whole = discounted_steps(study.discount, config.horizon)
        steps = study.steps or int(np.clip(STEPS_PER_BACKUP * round(whole), *STEP_RANGE))
        history: list[Array] = []

        def watch(model: Policy) -> None:
            history.append(_values(model, *starts, np.zeros(len(starts[0]))).mean(1))

        extras = {"next_actions": encoded_actions(study, next_actions)}
        if study.has_deadline:
            extras["steps_left"] = (config.horizon - study.log.timesteps).astype(np.float32)
        self.model = fit_ensemble(FQE, config, study, steps, seed, extras, watch=watch, draw_from=rows)
        self.members = history[-1]
        if not np.isfinite(self.members).all():
            raise UnavailableError("the fit diverged")
        # The targets have had time to carry rewards back over the horizon, and the last third of the fit
        # moved the estimate little beside itself or the log's mean absolute reward.
        drift = np.ptp(np.mean(history[2 * len(history) // 3 :], axis=1))
        size = max(abs(self.members.mean()), whole / config.reward_scale)
        self.settled = bool(steps * config.tau >= 2 * whole and drift <= SETTLED_WITHIN * size)

    def _step_variance(self) -> float:
        """Of the Bellman error, among members. The log's noise is the same for all of them, and drops out."""
        log, discount = self.study.log, self.study.discount
        clock = log.timesteps % log.horizon
        weights = discount**clock
        rows = np.random.default_rng(0).choice(len(log), ERROR_PROBES, p=weights / weights.sum())
        now = _values(self.model, log.observations[rows], log.actions[rows], clock[rows])
        ahead = _values(self.model, log.next_observations[rows], self.next_actions[rows], clock[rows] + 1)
        return float((discount * ahead * ~log.terminations[rows] - now).var(0, ddof=1).mean())

    @cached_property
    def estimate(self) -> Interval:
        # An estimate from half of the log differs from the whole log's as much as that from the truth.
        sampling = self.members.var(ddof=1)
        # A fit cancels its errors over the log's rows. Along the policy's own path they add up, step by step.
        log, discount = self.study.log, self.study.discount
        steps = discounted_steps(discount**2 * (1 - log.terminations.mean()), log.horizon)
        variance = sampling + steps * self._step_variance()
        return Interval.student(float(self.members.mean()), variance, len(self.members))

    def finding(self) -> Finding:
        omits = "errors that all networks share, which are large where the policy leaves the log"
        doubts = [] if self.settled else ["the fit had not settled"]
        return Finding(self.estimate, omits, {"settled": self.settled}, doubts)

    def cross_fitted(self, actions: Array) -> tuple[Array, Array]:
        """For each row, the value of its logged action and of the policy's, by members that never saw it."""
        log = self.study.log
        logged, chosen = (
            _values(self.model, log.observations, a, log.timesteps) for a in (log.actions, actions)
        )
        return unseen(self.study, logged), unseen(self.study, chosen)


def behaviour_value(study: Study) -> Interval:
    """By the same fit, with the logged next actions. Where the log stops, the last action is held."""
    log, data = study.log, study.data
    ends = log.terminations | log.truncations
    if ends.mean() > 0.2:
        raise UnavailableError("the fragments are too short to show what the behaviour does next")
    rows = study.start_rows[:: len(study.start_rows) // 8192 + 1]
    starts = data.observations[rows], data.actions[rows]
    return NeuralFit(study, log.actions[np.arange(len(log)) + ~ends], starts, 0).estimate
