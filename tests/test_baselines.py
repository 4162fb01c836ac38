"""The contract that every baseline keeps, and each one's losses on cases worked out by hand."""

import importlib
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

from offbench.data import Data, Episode, Run
from offbench.engine import Batch, Problem, execution
from offbench.harness.agent import baseline_names
from offbench_baselines import cql, iql
from support import TOY_DISCOUNTED, random_log

every_baseline = pytest.mark.parametrize("name", baseline_names())
both_kinds = pytest.mark.parametrize("discrete", [True, False], ids=["discrete", "continuous"])


def train(name, data, steps=5, seed=0, **config):
    run = Run(steps, seed, config={"hidden": (16,), "batch_size": 32} | config)
    return importlib.import_module(f"offbench_baselines.{name}").train(data, run)


def same_weights(one, other):
    return all(torch.equal(a, b) for a, b in zip(one.parameters(), other.parameters(), strict=True))


@every_baseline
@both_kinds
def test_it_repeats_with_a_seed_freezes_and_acts_within_the_space(name, discrete):
    data = random_log(discrete=discrete)
    policy = train(name, data)
    assert same_weights(policy, train(name, data))
    assert not same_weights(policy, train(name, data, seed=1))
    actions = policy.act(data.observations * 100)
    assert all(action in data.action_space for action in actions)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(policy)).act(data.observations * 100), actions)


@every_baseline
@both_kinds
def test_its_step_traces_as_one_graph_that_does_what_the_eager_step_does(name, discrete, monkeypatch):
    data = random_log(discrete=discrete)
    eager = train(name, data)

    def traced(step, stages):
        graph = execution.trace(step)
        return torch.no_grad()(lambda: graph(*step.state.values(), *step.sampler.columns)[0]), []

    monkeypatch.setattr(execution, "build", traced)
    torch.testing.assert_close(train(name, data).state_dict(), eager.state_dict(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", sorted(set(baseline_names()) - {"bc"}))
@both_kinds
@pytest.mark.parametrize("terminated", [True, False])
def test_it_bootstraps_past_a_time_out_and_not_past_a_termination(name, discrete, terminated):
    data = random_log(discrete=discrete, length=1, terminated=terminated)
    moved = replace(data, next_observations=data.next_observations + 1)
    # CQL's penalty also draws actions in the next state, whatever the target does.
    config = {"alpha": 0.0} if name == "cql" else {}
    assert same_weights(train(name, data, **config), train(name, moved, **config)) == terminated


@every_baseline
@both_kinds
def test_it_learns_the_best_action_of_a_bandit_in_the_tasks_units(name, discrete):
    random = np.random.default_rng(0)
    sides = random.integers(2, size=600)
    # The best action depends on the observation. Cloning gets a log that mostly takes it.
    right = random.random(600) < (0.97 if name == "bc" else 0.5)
    chosen = np.where(right, sides, 1 - sides)
    actions = 3 + chosen if discrete else (12 + 6 * chosen + random.normal(size=600) / 2)[:, None]
    rewards = right if discrete else -np.abs(actions[:, 0] - 12 - 6 * sides) / 3
    episodes = [
        Episode(np.full((2, 1), 500.0 + side), action[None], np.array([reward], float), True)
        for side, action, reward in zip(sides, actions, rewards, strict=True)
    ]
    space = Discrete(2, start=3) if discrete else Box(10, 20, (1,))
    data = Data.from_episodes(episodes, Box(0, 1000, (1,)), space, 1)
    config = {"dqn": {"actor_lr": 0.01}, "cql": {"actor_lr": 0.01, "alpha": 0.1, "samples": 2}}.get(name, {})
    policy = train(name, data, 500, lr=0.01, batch_size=64, **config | ({} if name == "bc" else {"tau": 0.1}))
    acted = policy.act(np.array([[500.0], [501.0]])).ravel()
    assert acted == (pytest.approx([3, 4]) if discrete else pytest.approx([12, 18], abs=1))


def constant(network, *outputs):
    """Make the network's answer `outputs`, whatever its input."""
    *rest, bias = network.parameters()
    with torch.no_grad():
        for parameter in rest:
            parameter.zero_()
        bias.copy_(torch.tensor(outputs))


def one_row(action):
    row = torch.zeros(1, 1)
    return Batch(row, torch.tensor([action]), torch.tensor([1.0]), row, torch.tensor([0.5]), {})


def test_iqls_losses():
    algorithm = iql.IQL(iql.Config(hidden=()), Problem(1, 2, False, True))
    constant(algorithm.value, 2.0)
    constant(algorithm.actor, 0.0, 0.0)
    for critic, target, value in zip(
        algorithm.critic.members, algorithm.target.network.members, (1.0, 5.0), strict=True
    ):
        constant(critic, 9.0, value)
        constant(target, 9.0, value + 0.5)
    losses = algorithm.losses(one_row([0.0, 1.0]))
    # The advantage is min(1.5, 5.5) - 2, and the target 1 + 0.5 * 2.
    assert losses["value"].item() == pytest.approx(0.3 * 0.5**2)
    assert losses["critic"].item() == pytest.approx((1 - 2) ** 2 + (5 - 2) ** 2)
    assert losses["actor"].item() == pytest.approx(math.exp(3 * -0.5) * math.log(2))


def test_continuous_cqls_penalty_estimates_the_log_of_the_integral_of_exp_q():
    torch.manual_seed(0)
    algorithm = cql.ContinuousCQL(cql.Config(hidden=(), samples=20_000, alpha=2), Problem(1, 1, False, False))
    constant(algorithm.actor, 0.0, 0.0)
    for critic in algorithm.critic.members:
        constant(critic, 0.0)
        critic[0].weight.data[0, 1] = 1  # Q is the action.
    gap = math.log(3 * 20_000 * (math.e - 1 / math.e)) - 0.25
    penalty = algorithm.penalty(one_row([0.25]), torch.full((2, 1), 0.25))
    assert penalty.item() == pytest.approx(2 * 2 * gap, abs=0.05)


@pytest.mark.parametrize("name", ["dqn", "cql", "iql"])
def test_it_solves_the_toy_task_through_the_harness(name, evaluate):
    record = evaluate(name, ope="fqe")
    assert record["score"]["normalized"] == 100
    assert record["ope"]["fqe"]["value"] == pytest.approx(TOY_DISCOUNTED)
    assert (record["train"]["updates"], record["config"]["hidden"]) == (600, [16])
