"""One policy on one log. Each part is worked out when an estimator first needs it, and then shared."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Box

from offbench.data import Array
from offbench.ope import departures
from offbench.ope.finding import Estimate, Finding, Interval, UnavailableError
from offbench.ope.habits import mixes_skills
from offbench.ope.queries import Answers
from offbench.ope.study import Study
from offbench.ope.verdict import verdict

# Each kind of log imports only what it needs: PyTorch takes a second.
if TYPE_CHECKING:
    from offbench.ope.behaviour import Behaviour
    from offbench.ope.importance import WeightedEpisodes
    from offbench.ope.neural import NeuralFit
    from offbench.ope.tabular import Chain, Counts

KERNEL_WIDTH = 0.5
"""Of the behaviour's own spread."""
MAX_UNSUPPORTED = 0.05
ROWS_TO_GENERALISE = 100_000
TRAINED_ON_LOG = "the policy may have learned these very episodes by heart"


class Assessment:
    def __init__(self, study: Study, policy: Any) -> None:
        self.study, self.answers = study, Answers(study, policy)

    @cached_property
    def counts(self) -> "Counts":
        from offbench.ope.tabular import Counts

        return Counts(self.study)

    @cached_property
    def chain(self) -> "Chain":
        from offbench.ope.tabular import Chain

        return Chain(self.counts, self.answers.table)

    @cached_property
    def behaviour(self) -> "Behaviour":
        from offbench.ope.behaviour import Behaviour

        return self.study.once("behaviour", lambda: Behaviour.fit(self.study))

    @cached_property
    def networks(self) -> "NeuralFit":
        from offbench.ope.neural import NeuralFit, emphasis

        study, answers = self.study, self.answers
        return NeuralFit(
            study, answers.next_actions, answers.starts, study.seed, emphasis(study, answers.actions)
        )

    @cached_property
    def unsupported(self) -> float:
        """The share of the policy's actions that lie outside the log's."""
        if self.study.tabular:
            return self.chain.unsupported_share
        return self.behaviour.unsupported(self.study, self.answers.actions)

    @cached_property
    def has_no_chance(self) -> bool:
        """Whether the log comes from a deterministic controller."""
        if (logged := self.study.log.log_probs) is not None:
            return self.study.discrete_actions and bool((logged > -1e-6).all())
        return bool((self.counts.shares() == 1).all()) if self.study.tabular else self.behaviour.deterministic

    @cached_property
    def kernel(self) -> Array | None:
        """The widths that smooth a policy on continuous actions which states no density."""
        if self.study.discrete_actions or self.answers.log_probs is not None:
            return None
        return KERNEL_WIDTH * self.behaviour.spread

    def _target_log_probs(self) -> Array:
        log, answers = self.study.log, self.answers
        with np.errstate(divide="ignore"):
            if self.study.tabular:
                return np.asarray(np.log(self.counts.wanted(answers.table)[self.counts.pairs]))
            if answers.log_probs is not None:
                return answers.log_probs
            # Where the policy samples, one draw for each row gives each weight without bias.
            if self.kernel is None:
                return np.asarray(np.log((answers.actions == log.actions).astype(float)))
        from scipy.special import ndtr

        assert isinstance(log.action_space, Box)
        edges = (log.action_space.low, log.action_space.high, log.actions)
        low, high, noise = ((edge - answers.actions) / self.kernel for edge in edges)
        inside = (ndtr(high) - ndtr(low)).clip(0.5)
        return np.asarray(-(noise**2 / 2 + np.log(math.sqrt(2 * math.pi) * self.kernel * inside)).sum(1))

    @cached_property
    def weighted(self) -> "WeightedEpisodes":
        study = self.study
        whole, target = study.whole_episodes(study.log, study.rows), self._target_log_probs()
        from offbench.ope.importance import WeightedEpisodes

        if (logged := study.log.log_probs) is None:
            logged = np.log(self.counts.shares()) if study.tabular else self.behaviour.log_probs
        return WeightedEpisodes(study, whole, target, logged)

    @cached_property
    def cross_fitted(self) -> tuple[Array, Array]:
        if self.study.tabular:
            return self.chain.cross_fitted(self.answers.table)
        return self.networks.cross_fitted(self.answers.actions)

    def _by_weights(self, name: str) -> Finding:
        weighted, robust = self.weighted, name in ("dr", "wdr")
        from offbench.ope.importance import FORMS

        fitted = self.cross_fitted if robust else None
        supported = self.unsupported == 0 if self.study.tabular else self.unsupported <= MAX_UNSUPPORTED
        finding = weighted.estimate(FORMS[name], fitted, supported=supported)
        is_logged = self.study.log.log_probs is not None
        finding.diagnostics["behaviour_probabilities"] = "logged" if is_logged else "fitted"
        if not is_logged:
            finding.omits += (
                "; error in the fitted behaviour, such as a reason for its actions that is not logged"
            )
            finding.doubts += self._support_doubts()
        if self.kernel is not None:
            finding.diagnostics["kernel_widths"] = self.kernel.tolist()
            finding.omits += "; the bias of smoothing the policy with a Gaussian kernel"
            # In a doubly robust estimate, only the fit's error is smoothed.
            finding.doubts += [] if robust else ["it is the value of the policy with noise added"]
        if not self.study.held_out:
            finding.doubts.append(TRAINED_ON_LOG)
        return finding

    def _support_doubts(self) -> list[str]:
        if self.unsupported <= MAX_UNSUPPORTED:
            return []
        return [f"{self.unsupported:.0%} of the policy's actions lie outside the log's"]

    def _fqe(self) -> Finding:
        if self.study.tabular:
            return self.chain.finding()
        finding = self.networks.finding()
        finding.doubts += self._support_doubts()
        # Networks credit a policy with the returns of the behaviour that it resembles.
        if mixes_skills(self.study, self.behaviour.residuals):
            finding.doubts.append("the log mixes behaviours of different skill, which misleads the networks")
        if not self.study.held_out and len(self.study.log) < ROWS_TO_GENERALISE:
            finding.doubts.append(TRAINED_ON_LOG)
        return finding

    def _model(self) -> Finding:
        if self.study.tabular:
            # Rollouts in the counted model average to its exact solution.
            return self._fqe()
        from offbench.ope.dynamics import roll_out

        return roll_out(self.study, self.answers)

    def _find(self, name: str) -> Finding:
        direct: dict[str, Callable[[], Finding]] = {"fqe": self._fqe, "model": self._model}
        finding = direct.get(name, partial(self._by_weights, name))()
        with suppress(UnavailableError):
            finding.diagnostics["unsupported"] = self.unsupported
        if self.has_no_chance:
            finding.doubts.insert(
                0, "the log comes from a deterministic controller, and shows no alternatives"
            )
        return finding

    def behaviour_value(self) -> Interval:
        study = self.study
        with suppress(UnavailableError):
            return Interval.of_mean(study.logged_returns())
        if study.tabular:
            return self.counts.logged_behaviour().interval
        from offbench.ope.neural import behaviour_value

        return study.once(f"behaviour-{study.terms}", lambda: behaviour_value(study))

    def lower_bound(self) -> float | None:
        """It needs true probabilities on both sides, and episodes that had no part in making the policy."""
        with suppress(UnavailableError):
            if self.study.held_out and self.study.log.log_probs is not None and self.kernel is None:
                return self.weighted.lower_bound()
        return None

    def departures(self) -> list[dict[str, Any]]:
        with suppress(UnavailableError):
            if self.study.tabular:
                return departures.by_state(self.chain, self.answers.table)
            return departures.by_feature(self.study.log, self.answers.actions)
        return []

    def estimates(self, names: Iterable[str]) -> tuple[dict[str, Estimate], dict[str, Interval | None]]:
        """Each estimate as it is reported, and its gain over the behaviour."""
        estimates: dict[str, Estimate] = {}
        gains = {}
        for name in names:
            try:
                finding = self._find(name)
                estimates[name], gains[name] = finding.report(*self.study.bounds), finding.gain
            except UnavailableError as reason:
                estimates[name] = {"unavailable": str(reason)}
        return estimates, gains

    def report(self, names: Iterable[str]) -> dict[str, Any]:
        estimates, gains = self.estimates(names)
        try:
            logged: Interval | None = self.behaviour_value().within(*self.study.bounds)
        except UnavailableError:
            logged = None
        judged = verdict(estimates, gains, logged, self.lower_bound())
        return {"estimates": estimates, "verdict": judged, "departures": self.departures()}
