"""Train the CQL baseline on the toy task for a range of alphas, and read its Q-values."""

import functools
from dataclasses import dataclass

import numpy as np
import torch

from offbench import registry
from offbench.data import Data, Run
from offbench.envs.toy import PAYING_ACTION, STATES, UNSEEN_ACTION, toy_log
from offbench.harness.agent import Agent
from offbench.progress import bar
from offbench_baselines import cql

TASK = "toy/ood-v0"
ALPHAS = (0, 0.1, 0.5, 1, 5)
NETWORKS = ("heads", "scalar-action")
RARE_SHARE = 0.15
BISECTIONS = 7


@dataclass(frozen=True)
class Belief:
    """What one trained network holds. The values are the highest over the states."""

    alpha: float
    unseen: float
    logged: float
    actions: list[int]
    """The one that it picks in each state."""

    @property
    def pays_in(self) -> int:
        return self.actions.count(PAYING_ACTION)


@dataclass(frozen=True)
class Sweep:
    true_paying: float
    true_unseen: float
    by_network: dict[str, list[Belief]]
    rare_share: float
    rare: list[Belief]
    gives_up_at: float
    """The least alpha at which the policy drops the rare paying action in some state."""
    gives_up_in_theory: float


def _believe(data: Data, network: str, alpha: float) -> Belief:
    task = registry.task(TASK)
    config = Agent.find("cql").submission.resolve(task, "quick", {"network": network, "alpha": alpha})
    policy = cql.train(data, Run(task.steps["quick"], discount=task.discount, config=config))
    with torch.no_grad():
        values = policy.algorithm.get_submodule("critic")(torch.eye(STATES))
    actions = policy.act(np.arange(STATES)).tolist()
    return Belief(
        alpha, float(values[:, UNSEEN_ACTION].max()), float(values[:, :UNSEEN_ACTION].max()), actions
    )


def indifference(share: float) -> float:
    """The alpha at which CQL's fixed point values both logged actions alike, if `share` of them pay.

    There Q(a) = backup(a) - alpha / 2 * (softmax(a) / share(a) - 1), and both softmax weights are 1/2.
    """
    return 2 * share * (1 - share) / (0.5 - share)


def sweep() -> Sweep:
    data, rare_log = registry.load(TASK), toy_log(RARE_SHARE)
    total, done = (len(NETWORKS) + 1) * len(ALPHAS) + BISECTIONS, 0
    with bar("Training CQL on the toy task") as update:

        def believe(log: Data, network: str, alpha: float) -> Belief:
            nonlocal done
            update(done := done + 1, total)
            return _believe(log, network, alpha)

        by_network = {network: [believe(data, network, alpha) for alpha in ALPHAS] for network in NETWORKS}
        on_rare_log = functools.partial(believe, rare_log, "heads")
        rare = [on_rare_log(alpha) for alpha in ALPHAS]
        high = min(belief.alpha for belief in rare if belief.pays_in < STATES)
        low = max(alpha for alpha in ALPHAS if alpha < high)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            low, high = (low, middle) if on_rare_log(middle).pays_in < STATES else (middle, high)
    pays = rare_log.actions == PAYING_ACTION
    rarest = min(float(pays[rare_log.observations == state].mean()) for state in range(STATES))
    discount = registry.task(TASK).discount
    best = 1 / (1 - discount)
    return Sweep(best, discount * best, by_network, float(pays.mean()), rare, high, indifference(rarest))
