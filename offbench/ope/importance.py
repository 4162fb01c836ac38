"""Estimators that weight the logged episodes: importance sampling and its doubly robust forms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from offbench.data import Array
from offbench.engine import returns
from offbench.ope.finding import Finding, Interval, UnavailableError
from offbench.ope.study import Study, discounted_steps

MAX_CELLS = 10**7
"""Of episodes by the steps of the longest."""
MIN_ESS = 100
NO_INTERVAL_BELOW_ESS = 10
MEAN_WEIGHT_WITHIN = 0.2


@dataclass(frozen=True)
class Form:
    per_decision: bool
    normalised: bool


FORMS = {
    "is": Form(per_decision=False, normalised=False),
    "wis": Form(per_decision=False, normalised=True),
    "pdis": Form(per_decision=True, normalised=False),
    "wpdis": Form(per_decision=True, normalised=True),
    "dr": Form(per_decision=True, normalised=False),
    "wdr": Form(per_decision=True, normalised=True),
}


class WeightedEpisodes:
    """The whole episodes of a log, padded. One that has ended keeps its last weight, and earns nothing."""

    def __init__(self, study: Study, whole: Array, target: Array, behaviour: Array) -> None:
        """`target` and `behaviour` have the log-probability of each row's action."""
        log, self.study = study.log, study
        lengths = log.episode_lengths.clip(max=study.reach(1e-12))
        spare = np.random.default_rng(0).permutation(np.flatnonzero(whole))[
            MAX_CELLS // lengths[whole].max() + 1 :
        ]
        whole = whole & ~np.isin(np.arange(len(whole)), spare)
        self._rows = whole[log.episode_numbers] & (log.timesteps < lengths.max())
        self._lengths = torch.tensor(lengths[whole])
        self.rewards = self.pad(log.rewards)
        self.log_weights = returns.log_importance_ratios(self.pad(target), self.pad(behaviour))
        self.discounts = returns.discounts(self.rewards, study.discount)

    def pad(self, values: Array) -> Tensor:
        return returns.pad_episodes(torch.tensor(values[self._rows], dtype=torch.float64), self._lengths)

    def _weights(self, form: Form, shares: Tensor) -> Tensor:
        log_weights = self.log_weights if form.per_decision else self.log_weights[:, -1:]
        if not form.normalised:
            return shares[:, None] * log_weights.exp()
        weights = shares[:, None] * (log_weights - log_weights.amax(0)).exp().nan_to_num(0)
        return weights / weights.sum(0).clamp(min=1e-100)

    def _deciding_weights(self, form: Form) -> Tensor:
        """The logarithms at the end or, per decision, by when 95% of the logged rewards have been paid."""
        paid = (self.rewards.abs().sum(0) * self.discounts).cumsum(0)
        last = int(torch.searchsorted(paid, 0.95 * paid[-1])) if form.per_decision else -1
        return self.log_weights[:, last]

    def _diagnostics(self, form: Form) -> dict[str, Any]:
        log_weights = self._deciding_weights(form)
        shares = log_weights.softmax(0).nan_to_num(0)
        mean = (log_weights.logsumexp(0) - np.log(len(shares))).clamp(max=700).exp()
        return {
            "episodes": len(shares),
            "ess": float(1 / shares.square().sum()) if shares.any() else 0.0,
            "max_weight": float(mean * shares.max() * len(shares)),
            "mean_weight": float(mean),
        }

    def estimate(self, form: Form, fitted: tuple[Array, Array] | None, *, supported: bool) -> Finding:
        """`fitted` has the value of each row's action and of its state, for a doubly robust estimate."""
        diagnostics = self._diagnostics(form)
        ess, mean_weight = diagnostics["ess"], diagnostics["mean_weight"]
        if fitted is None and not ess:
            raise UnavailableError("no logged episode takes the policy's actions throughout")
        if fitted is None and not form.normalised and not 1e-6 < mean_weight < 1e6:
            raise UnavailableError(
                f"the weights {'vanish' if mean_weight < 1 else 'explode'} over the horizon"
            )

        # The derivative by an episode's count is its share of the error: the infinitesimal jackknife.
        counts = torch.ones(len(self.rewards), dtype=torch.float64, requires_grad=True)
        with torch.enable_grad():
            shares = counts / counts.sum()
            weights = self._weights(form, shares)
            terms = weights * self.rewards
            if fitted is not None:
                before = torch.cat([shares[:, None], weights[:, :-1]], dim=1)
                terms = terms - weights * self.pad(fitted[0]) + before * self.pad(fitted[1])
            value = terms.sum(0) @ self.discounts
            gain = value - shares @ (self.rewards @ self.discounts)

        def interval(of: Tensor) -> Interval:
            (influence,) = torch.autograd.grad(of, counts, retain_graph=True)
            variance = float(influence.square().sum().nan_to_num(np.inf))
            return Interval.student(of.item(), variance, ess if ess >= NO_INTERVAL_BELOW_ESS else 0)

        finding = Finding(
            interval(value), "episodes too rare to be in the log", diagnostics, gain=interval(gain)
        )
        (lowest, highest), missing = self.study.bounds, max(1 - mean_weight, 0)
        if fitted is None and (form.per_decision or not form.normalised):
            # These count the weight that no logged episode carries as if it earned nothing.
            finding.widen(missing * max(-lowest, 0), missing * max(highest, 0))
        if not supported:
            finding.allow_for_missing(missing, lowest, highest)
        if ess < MIN_ESS:
            finding.doubts.append(f"the effective sample size is {ess:.0f}, under {MIN_ESS}")
        elif abs(mean_weight - 1) > MEAN_WEIGHT_WITHIN:
            finding.doubts.append(f"the weights average {mean_weight:.2g}, and should average 1")
        return finding

    def lower_bound(self) -> float:
        """At 95%, for any distribution of returns, by betting (Waudby-Smith and Ramdas, 2024).

        Weighted returns above the lowest possible are never negative, so their mean has a bound however
        heavy their tail. Actions that the behaviour never takes only lower it.
        """
        lowest, highest = self.study.bounds
        excess = ((self.rewards @ self.discounts - lowest).clamp(min=0).log() + self.log_weights[:, -1]).exp()
        whole_episodes = lowest + _lowest_mean(excess, highest - lowest)
        data = self.study.data
        floor = min(float(data.rewards.min()), 0 if data.terminations.any() else np.inf)
        if floor * discounted_steps(self.study.discount, data.horizon) < lowest - 1e-9 * abs(lowest):
            return whole_episodes
        # Where that costs nothing, each step's reward above the floor needs only the weight up to it.
        excess = ((self.rewards - floor).clamp(min=0).log() + self.log_weights).exp() @ self.discounts
        return lowest + _lowest_mean(excess, highest - lowest)


def _lowest_mean(values: Tensor, highest: float) -> float:
    """The largest mean that a mixture of constant bets against it rejects, by multiplying its stake by 20."""
    stakes = torch.logspace(-3, np.log10(0.95), 12, dtype=torch.float64)[:, None]
    low, high = 0.0, highest
    for _ in range(30 if highest > 0 else 0):
        mean = (low + high) / 2
        wealth = (stakes * (values / mean - 1)).log1p().sum(1).logsumexp(0) - np.log(len(stakes))
        low, high = (mean, high) if wealth >= np.log(20) else (low, mean)
    return low
