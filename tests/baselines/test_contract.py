"""What every baseline does, on each kind of action that it takes."""

import importlib
import json
import pickle
from dataclasses import fields, replace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

import offbench
from offbench import registry
from offbench.data import Data, Episode, Run
from offbench.engine import execution
from offbench.harness.agent import Agent, baseline_names
from offbench.worker.agent import configure
from support import TOY_DISCOUNTED, cli, random_log

TINY = {"hidden": (16,), "vae_hidden": (16,), "width": 8, "blocks": 1, "context": 3, "batch_size": 32}
FORMS = {
    "bc-best": {"best_share": 0.5},
    "cql-lagrange": {"target_gap": 0.8, "max_backup": True, "lowest_gap": -200.0},
    "ispg-trajectory": {"ratios": "trajectory", "episodes": 64},
}
CASES = [
    pytest.param(form.split("-")[0], FORMS.get(form, {}), kind == "discrete", id=f"{form}-{kind}")
    for form in [*baseline_names(), *FORMS]
    for kind in Agent.find(form.split("-")[0]).submission.actions
]
every_case = pytest.mark.parametrize(("name", "form", "discrete"), CASES)
WITHOUT_TARGETS = {"bc", "dt", "ispg"}


def module_of(name):
    return importlib.import_module(f"offbench_baselines.{name}")


def config_of(name, form, **wanted):
    """Of the wanted settings, the baseline gets those that it has."""
    known = {field.name for field in fields(module_of(name).Config)}
    return {key: value for key, value in (TINY | wanted).items() if key in known} | form


def train(name, data, form, steps=11, seed=0, **wanted):
    return module_of(name).train(data, Run(steps, seed, config=config_of(name, form, **wanted)))


def weights(policy):
    return torch.cat([part.flatten() for part in getattr(policy, "trained", policy).algorithm.parameters()])


def agree(one, other):
    # Adam turns rounding in a gradient of zero into a whole step, so a few weights may differ.
    return ((weights(one) - weights(other)).abs() < 1e-5).float().mean() > 0.99


def act(policy, observations):
    torch.manual_seed(0)
    if hasattr(policy, "reset"):
        policy.reset(len(observations), 0)
    return policy.act(observations)


@every_case
def test_it_repeats_with_a_seed_freezes_and_acts_within_the_space(name, form, discrete):
    data = random_log(discrete=discrete)
    policy = train(name, data, form)
    assert torch.equal(weights(policy), weights(train(name, data, form)))
    assert not torch.equal(weights(policy), weights(train(name, data, form, seed=1)))
    thawed, actions = pickle.loads(pickle.dumps(policy)), act(policy, data.observations * 100)
    assert all(action in data.action_space for action in actions)
    np.testing.assert_array_equal(act(thawed, data.observations * 100), actions)


@every_case
def test_its_step_traces_as_one_graph_that_does_what_the_eager_step_does(name, form, discrete, monkeypatch):
    data = random_log(discrete=discrete)
    eager = train(name, data, form)

    def traced(step, stages):
        graph = execution.trace(step)
        return torch.no_grad()(lambda: graph(*step.state.values(), *step.sampler.columns)[0]), []

    monkeypatch.setattr(execution, "build", traced)
    assert agree(train(name, data, form), eager)


@every_case
def test_stacked_seeds_give_what_separate_seeds_give(name, form, discrete):
    data, runs = (
        random_log(discrete=discrete),
        [Run(11, seed, config=config_of(name, form)) for seed in (0, 1)],
    )
    for run, stacked in zip(runs, module_of(name).train_many(data, runs), strict=True):
        assert (run.execution["mode"], run.step) == ("eager" if name == "dt" else "stacked", 11)
        assert agree(stacked, train(name, data, form, seed=run.seed))


@pytest.mark.slow
@every_case
def test_the_compiled_step_agrees_with_the_eager_one(name, form, discrete, compiler, monkeypatch):
    data, run = random_log(discrete=discrete), Run(11, config=config_of(name, form, dropout=0.0))
    eager = train(name, data, form, dropout=0.0)
    monkeypatch.setattr(execution, "COMPILE_FROM_STEPS", 0)
    assert agree(module_of(name).train(data, run), eager)
    assert run.execution["mode"] == "compiled"


@pytest.mark.parametrize(
    ("name", "form", "discrete"), [c for c in CASES if c.values[0] not in WITHOUT_TARGETS]
)
@pytest.mark.parametrize("terminated", [True, False])
def test_it_bootstraps_past_a_time_out_and_not_past_a_termination(name, form, discrete, terminated):
    data = random_log(discrete=discrete, length=1, terminated=terminated)
    moved = replace(data, next_observations=data.next_observations + 1)
    # CQL's penalty also draws actions in the next state, whatever the target does.
    form = form | {"alpha": 0.0} if name == "cql" else form
    assert torch.equal(weights(train(name, data, form)), weights(train(name, moved, form))) == terminated


def delayed_choice(discrete, good_share):
    """The first action is rewarded only a step later. The best one depends on the observation."""
    random, episodes = np.random.default_rng(0), []
    for side in random.integers(2, size=500):
        chosen = side if random.random() < good_share else 1 - side
        picks = np.array([chosen, random.integers(2)])
        actions = 3 + picks if discrete else (12 + 6 * picks + random.normal(size=2) / 2)[:, None]
        quality = float(chosen == side) if discrete else 1 - abs(actions[0, 0] - 12 - 6 * side) / 6
        states = np.array([[500.0 + side, 0, 0], [500.5, 1, quality], [500.5, 0, 0]]) - [500, 0, 0]
        episodes.append(Episode(states, actions, np.array([0, 5 * quality]), True))
    space = Discrete(2, start=3) if discrete else Box(10, 20, (1,))
    return Data.from_episodes(episodes, Box(-np.inf, np.inf, (3,)), space, 2)


# Settings under which each method may move as far from an even log as this problem needs.
LOOSE = {
    "bear": {"budget": 0.3, "sigma": 5.0},
    "cql": {"alpha": 0.1},
    "fql": {"alpha": 0.3},
    "ispg": {"kl_budget": 30.0},
    "onestep": {"alpha": 0.1, "improving_share": 0.3},
    "td3bc": {"alpha": 20.0},
}


@every_case
def test_it_finds_the_best_logged_action_in_the_tasks_own_units(name, form, discrete):
    data = delayed_choice(discrete, 0.98 if (name, form) == ("bc", {}) else 0.55)
    quick = {"lr": 0.01, "actor_lr": 0.003, "tau": 0.1, "batch_size": 64, "hidden": (32,), "width": 16}
    policy = train(name, data, form | LOOSE.get(name, {}), 700, samples=2, critics=3, flow_steps=4, **quick)
    # Medians, since some policies draw their actions.
    acted = np.median(act(policy, np.tile([[0.0, 0, 0], [1, 0, 0]], (25, 1))).reshape(25, 2), axis=0)
    # These two end with a wide policy, whose mean leans away from the poor actions between the two modes.
    slack = 2 if name in ("dqn", "onestep") else 1.2
    assert acted == (pytest.approx([3, 4]) if discrete else pytest.approx([12, 18], abs=slack))


@pytest.mark.parametrize("name", baseline_names())
def test_its_settings_are_valid_and_name_real_tasks(name):
    submission = Agent.find(name).submission
    assert submission.task.keys() <= registry.tasks().keys()
    assert submission.family.keys() <= {task.family for task in registry.tasks().values()}
    for task in registry.tasks().values():
        config = submission.resolve(task, "quick", {})
        assert configure(module_of(name), config).keys() >= config.keys()


@pytest.mark.parametrize("name", ["dqn", "bcq", "bear", "cql", "iql", "onestep", "ispg"])
def test_it_solves_the_toy_task_through_the_harness(name, evaluate):
    record = evaluate(name, ope="fqe" if name == "cql" else "none")
    assert record["score"]["discounted_return"] == pytest.approx(TOY_DISCOUNTED)
    assert (record["train"]["updates"], record["config"]["hidden"]) == (600, [16])


def test_a_method_for_continuous_actions_refuses_discrete_ones(evaluate):
    with pytest.raises(offbench.InputError, match="td3bc does not take discrete actions"):
        evaluate("td3bc")


def test_the_listing_has_papers_and_settings():
    listed = {agent["name"]: agent for agent in json.loads(cli("agents", "--json").stdout)}
    assert list(listed) == baseline_names()
    assert (listed["iql"]["paper"], listed["iql"]["config"]["expectile"]) == ("arXiv:2110.06169", 0.7)
    assert "  family antmaze: expectile=0.9" in cli("agents").stdout
