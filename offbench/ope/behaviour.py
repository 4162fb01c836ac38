"""A model of the logged behaviour, for states that are not discrete: what it does, and what it never does."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from offbench.data import Array
from offbench.engine import Batch, Policy, Problem
from offbench.ope.ensemble import (
    Ensemble,
    EnsembleSettings,
    Members,
    encoded_actions,
    fit_ensemble,
    in_chunks,
    steps_for,
    unseen,
)
from offbench.ope.study import Study

COMPONENTS = 4
MAX_STEPS = 4_000
RARE = 0.01
"""The probability, or the share of logged actions with a lower density, below which there is no support."""
NEIGHBOUR_PROBES = 2048


class Density(Ensemble):
    """Categorical, or a mixture of Gaussians: a single one would cover the gap between two habits."""

    def __init__(self, config: EnsembleSettings, problem: Problem) -> None:
        super().__init__(config, problem)
        size = problem.action_size
        outputs = size if problem.discrete_actions else COMPONENTS * (1 + 2 * size)
        self.networks = Members(config, problem.observation_size, outputs)

    def _mixture(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.networks(observations).unflatten(-1, (COMPONENTS, -1))
        means, log_spreads = outputs[..., 1:].chunk(2, dim=-1)
        return outputs[..., 0].log_softmax(-1), means, functional.softplus(log_spreads + 5) - 6

    def log_probs(self, observations: Tensor, actions: Tensor) -> Tensor:
        if self.problem.discrete_actions:
            return torch.sum(self.networks(observations).log_softmax(-1) * actions, -1)
        shares, means, log_spreads = self._mixture(observations)
        noise = (actions[:, None] - means) / log_spreads.exp()
        return (shares - (noise.square() / 2 + log_spreads + math.log(2 * math.pi) / 2).sum(-1)).logsumexp(-1)

    def means(self, observations: Tensor) -> Tensor:
        if self.problem.discrete_actions:
            return torch.softmax(self.networks(observations), -1)
        shares, means, _ = self._mixture(observations)
        return (shares.exp()[..., None] * means).sum(-2)

    def errors(self, batch: Batch) -> Tensor:
        return -self.log_probs(batch.observations, batch.actions)


def _log_probs(study: Study, model: Policy, actions: Array) -> Array:
    density = model.algorithm
    assert isinstance(density, Density)
    encoded = in_chunks(
        lambda states, taken: density.log_probs(model.observations(states), model.actions(taken)),
        study.log.observations,
        actions,
    )
    return unseen(study, encoded) - float(model.actions.scale.log().sum())


def _neighbours_agree(model: Policy, observations: Array, residuals: Array) -> bool:
    """Chance differs between the nearest of states. What a model merely failed to learn does not."""
    states, sizes = model.encode(observations), np.square(residuals).sum(1)
    # The rows that the model explains least, since they hold the overlap that it claims.
    probes = np.argsort(-sizes)[: max(1, len(sizes) // 10)]
    probes = np.random.default_rng(0).permutation(probes)[:NEIGHBOUR_PROBES]
    nearest = []
    for rows in np.array_split(probes, len(probes) // 128 + 1):
        distances = torch.cdist(states[rows], states)
        distances[np.arange(len(rows)), rows] = math.inf
        nearest.append(distances.argmin(1).numpy())
    return bool((residuals[probes] * residuals[np.concatenate(nearest)]).sum() > 0.5 * sizes[probes].sum())


@dataclass(frozen=True)
class Behaviour:
    model: Policy
    log_probs: Array
    """Of each row's action, in the action space's units, by the member that never saw the row."""
    residuals: Array
    """What the state leaves unexplained of each row's encoded action."""
    spread: Array
    """Of each dimension of continuous actions, about what the state explains."""
    deterministic: bool

    @classmethod
    def fit(cls, study: Study) -> "Behaviour":
        log, config = study.log, EnsembleSettings(members=2, lr=3e-3 if len(study.log) < 20_000 else 1e-3)
        model = fit_ensemble(Density, config, study, steps_for(study, MAX_STEPS))
        density, actions = model.algorithm, encoded_actions(study, log.actions)
        assert isinstance(density, Density)
        means = unseen(study, in_chunks(lambda s: density.means(model.observations(s)), log.observations))
        residuals, spread = actions - means, 1.48 * np.median(np.abs(actions - means), axis=0)
        if study.discrete_actions:
            # A rule is misread only near its boundaries. Chance also strikes where the model is sure.
            wrong, sureness = means.argmax(1) != actions.argmax(1), means.max(1)
            explained = wrong.mean() <= 0.1 and not wrong[sureness >= np.median(sureness)].any()
        else:
            explained = (spread <= 0.1 * actions.std(axis=0))[np.ptp(actions, axis=0) > 0].any()
        deterministic = bool(explained) or _neighbours_agree(model, log.observations, residuals)
        spread = spread.clip(1e-3) * model.actions.scale.numpy()
        return cls(model, _log_probs(study, model, log.actions), residuals, spread, deterministic)

    def unsupported(self, study: Study, actions: Array) -> float:
        """The share of these actions, one for each row, that the behaviour would hardly take there."""
        floor = math.log(RARE) if study.discrete_actions else np.quantile(self.log_probs, RARE)
        return float(np.mean(_log_probs(study, self.model, actions) < floor))
