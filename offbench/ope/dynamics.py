"""Roll a policy out in an ensemble that has learned the log's dynamics, rewards and terminations."""

import numpy as np
import torch
from gymnasium.spaces import Discrete
from torch import Tensor
from torch.nn import functional

from offbench.data import Array
from offbench.engine import Batch, Policy, Problem
from offbench.ope.ensemble import Ensemble, EnsembleSettings, Members, fit_ensemble, steps_for
from offbench.ope.finding import Finding, Interval, UnavailableError
from offbench.ope.queries import Answers
from offbench.ope.study import Study

MAX_STEPS = 12_000
EPISODES_PER_MEMBER = 128
MAX_ROLLOUT = 5_000


class Dynamics(Ensemble):
    """Gaussians for the change of state and the reward, each standardised, and the odds of terminating."""

    def __init__(self, config: EnsembleSettings, problem: Problem) -> None:
        super().__init__(config, problem)
        inputs, outcomes = problem.observation_size + problem.action_size, problem.observation_size + 1
        self.networks = Members(config, inputs, 2 * outcomes + 1)

    def predict(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.networks(observations, actions)
        means, log_spreads = outputs[..., 1:].chunk(2, dim=-1)
        return means, functional.softplus(log_spreads + 6) - 6, outputs[..., 0]

    def errors(self, batch: Batch) -> Tensor:
        means, log_spreads, odds = self.predict(batch.observations, batch.actions)
        noise = (batch.extras["outcomes"] - means) / log_spreads.exp()
        # Weighted by its spread (Seitzer et al., 2022), so that a hard region is not written off as noise.
        gaussian = (log_spreads.exp().detach() * (noise.square() / 2 + log_spreads)).mean(-1)
        return gaussian + functional.softplus(odds) - odds * (batch.discounts == 0)


def _fit(study: Study) -> tuple[Policy, Array, Array]:
    log = study.log
    outcomes = np.column_stack([log.next_observations - log.observations, log.rewards])
    center, scale = outcomes.mean(0, dtype=np.float64), outcomes.std(0, dtype=np.float64)
    extras = {"outcomes": ((outcomes - center) / np.where(scale > 0, scale, 1)).astype(np.float32)}
    steps = max(1000, steps_for(study, MAX_STEPS))
    return fit_ensemble(Dynamics, EnsembleSettings(lr=2e-3), study, steps, 0, extras), center, scale


@torch.no_grad()
def _predict(model: Policy, states: Array, actions: Array) -> list[Array]:
    """Each member for its own share of the rows."""
    assert isinstance(model.algorithm, Dynamics)
    rows = torch.arange(len(states))
    means, log_spreads, odds = model.algorithm.predict(
        model.encode(states), model.actions(torch.tensor(actions))
    )
    return [
        part[rows // EPISODES_PER_MEMBER, rows].numpy() for part in (means, log_spreads.exp(), odds.sigmoid())
    ]


def roll_out(study: Study, answers: Answers) -> Finding:
    log, policy, steps = study.log, answers.policy, study.reach(1e-3)
    if isinstance(log.observation_space, Discrete):
        raise UnavailableError("the learned model has no discrete states")
    if study.has_deadline:
        raise UnavailableError("episodes end at a deadline, and the learned model has no clock")
    if steps > MAX_ROLLOUT:
        raise UnavailableError(f"its rollouts would be longer than {MAX_ROLLOUT:,} steps")
    random, members = np.random.default_rng(study.seed), EnsembleSettings.members
    rows = np.resize(random.permutation(study.start_rows), members * EPISODES_PER_MEMBER)
    model, center, scale = study.once("dynamics", lambda: _fit(study))
    states, seen = study.data.observations[rows], np.concatenate([log.observations, log.next_observations])
    lowest, highest, paid = seen.min(0), seen.max(0), (log.rewards.min(), log.rewards.max())
    if hasattr(policy, "reset"):
        policy.reset(len(rows), int(random.integers(2**31)))
    returns, alive, strayed, lived = np.zeros(len(rows)), np.ones(len(rows)), 0.0, 0.0
    for step in range(steps):
        means, spreads, ending = _predict(model, states, answers.act(states))
        outcomes = center + scale * (means + spreads * random.standard_normal(means.shape))
        rewards, moved = (center + scale * means)[:, -1].clip(*paid), states + outcomes[:, :-1]
        states = moved.clip(lowest, highest).astype(np.float32)
        if hasattr(policy, "observe"):
            policy.observe(rewards.astype(np.float32))
        returns += alive * rewards
        strayed, lived = (
            strayed + float(alive @ (abs(moved - states) > scale[:-1] + 1e-6).any(1)),
            lived + alive.sum(),
        )
        # An episode fades by its chance of ending, which has less variance than drawing the end.
        alive *= study.discount * (1 - ending * log.terminations.any())
        study.on_progress(step + 1, steps)
        if alive.max() < 1e-3:
            break
    by_member = returns.reshape(members, -1).mean(1)
    return Finding(
        Interval.student(float(by_member.mean()), by_member.var(ddof=1), members),
        omits="errors that all members share, which grow with each step",
        diagnostics={"strayed": float(strayed / lived)},
        doubts=["nothing in the log can check a rollout in a learned model"],
    )
