from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from scipy import stats

import offbench
from offbench import ope
from offbench.data import Data, Episode
from offbench.envs import sepsis
from offbench.envs.finite import FiniteMDP, TablePolicy
from offbench.ope.study import Study
from support import TOY_DISCOUNTED, policy, tabular_log

UNKNOWN = "the data can't tell"


def nearly_as_good(mdp, behaviour):
    """A policy far from the behaviour and worse by a hair: the one most easily taken for better."""
    tables = np.random.default_rng(0).dirichlet(np.ones(3), (300, len(behaviour)))
    tables = (tables + behaviour) / 2
    gaps = np.array([mdp.value(behaviour) - mdp.value(table) for table in tables])
    return tables[np.where(gaps > 0, gaps, np.inf).argmin()]


@pytest.mark.parametrize("logged", [True, False], ids=["logged", "fitted"])
def test_over_200_logs_estimates_are_unbiased_intervals_cover_and_better_is_rarely_wrong(logged):
    mdp, behaviour = FiniteMDP.random(3, horizon=5), np.full((6, 3), 1 / 3)
    target = nearly_as_good(mdp, behaviour)
    truth, found, verdicts = mdp.value(target), defaultdict(list), []
    for seed in range(200):
        data = mdp.log(behaviour, 600, seed)
        data = data if logged else replace(data, log_probs=None)
        report = ope.evaluate(data, TablePolicy(target), discount=0.95, held_out=True)
        verdicts.append(report["verdict"])
        for name, estimate in report["estimates"].items():
            found[name].append(estimate)
    for name, estimates in found.items():
        trusted = [estimate for estimate in estimates if estimate["trusted"]]
        assert len(trusted) > 150, name
        assert np.mean([e["low"] <= truth <= e["high"] for e in trusted]) >= 0.9, name
        values = [estimate["value"] for estimate in estimates]
        assert abs(np.mean(values) - truth) < 3 * stats.sem(values), name
        # An interval may also cover by being useless.
        assert np.median([e["high"] - e["low"] for e in trusted]) < 5 * 3.92 * np.std(values), name
    assert np.mean([verdict["answer"] == "better" for verdict in verdicts]) <= 0.05
    if logged:
        assert np.mean([verdict["lower_bound"] > truth for verdict in verdicts]) <= 0.05
        assert min(verdict["lower_bound"] for verdict in verdicts) > Study(data, 0.95).bounds[0]


@pytest.mark.parametrize(("sign", "answer"), [(1, "better"), (-1, "worse")])
def test_a_clear_difference_is_called(sign, answer):
    mdp, behaviour = FiniteMDP.random(3, horizon=5), np.full((6, 3), 1 / 3)
    target = np.eye(3)[(sign * mdp.moves * mdp.rewards).sum(-1).argmax(1)]
    assert sign * (mdp.value(target) - mdp.value(behaviour)) > 1
    for held_out in (True, False):
        report = ope.evaluate(
            mdp.log(behaviour, 2000, 0), TablePolicy(target), discount=0.95, held_out=held_out
        )
        assert report["verdict"]["answer"] == answer


def test_a_policy_that_memorised_its_luck_is_not_praised():
    random = np.random.default_rng(0)
    states, actions, rewards = (
        random.integers(40, size=4000),
        random.integers(4, size=4000),
        random.normal(size=4000),
    )
    episodes = [([s, 0], [a], [r], True, [0.25]) for s, a, r in zip(states, actions, rewards, strict=True)]
    luck = np.bincount(4 * states + actions, rewards) / np.bincount(4 * states + actions)
    data, lucky = tabular_log(episodes, 40, 4, 1), policy(luck.reshape(40, 4).argmax(1).__getitem__)
    report = ope.evaluate(data, lucky, discount=1)
    assert (report["verdict"]["answer"], report["verdict"]["lower_bound"]) == (UNKNOWN, None)
    assert report["estimates"]["fqe"]["low"] < 0
    assert ope.evaluate(data, lucky, discount=1, held_out=True)["verdict"]["answer"] == "better"


@pytest.mark.parametrize(("action", "answer"), [(0, "worse"), (1, "better"), (2, UNKNOWN)])
def test_the_toy_policies(action, answer):
    report = ope.evaluate(
        offbench.load("toy/ood-v0"), policy(lambda states: 0 * states + action), discount=0.95
    )
    assert report["verdict"]["answer"] == answer
    assert report["verdict"]["behaviour"]["value"] == pytest.approx(TOY_DISCOUNTED * 206 / 400, rel=0.02)


def test_one_step_into_the_unknown_may_cost_the_whole_return():
    # The policy gains 1 wherever the log can follow it, and in a fifth of its episodes it cannot.
    episodes = [([0, 2], [a], [9.0 + a], True, [0.5]) for a in (0, 1)] * 400 + [
        ([1, 2], [0], [0.0], True, [1.0])
    ] * 200
    report = ope.evaluate(tabular_log(episodes, 3, 2, 1), policy(np.ones_like), discount=1, held_out=True)
    assert report["estimates"]["wis"]["value"] == pytest.approx(10)
    assert report["estimates"]["wis"]["low"] == pytest.approx(8)
    assert report["verdict"]["answer"] == UNKNOWN


@pytest.mark.parametrize("logged", [True, False])
def test_no_departure_from_a_deterministic_table_is_judged(logged):
    mdp, controller = FiniteMDP.random(0, states=20, horizon=3), np.eye(3)[np.arange(20) % 3]
    data = mdp.log(controller, 2000, 0)
    for state in range(0, 19, 3):
        target = np.where(np.arange(20)[:, None] == state, np.roll(controller, 1, axis=1), controller)
        report = ope.evaluate(
            data if logged else replace(data, log_probs=None), TablePolicy(target), discount=1, held_out=True
        )
        assert report["verdict"]["answer"] == UNKNOWN
        assert "deterministic controller" in report["verdict"]["reason"]


def controlled(act, size, discrete):
    """Higher actions pay more, so that invented overlap would call a bolder policy better."""
    random = np.random.default_rng(0)
    states = random.uniform(-1, 1, (3000, size)).astype(np.float32)
    actions = act(states, random)
    episodes = [
        Episode(np.stack([s, s]), np.array([a]), np.array([a.sum() + random.normal(0, 0.1)]), True)
        for s, a in zip(states, actions, strict=True)
    ]
    return Data.from_episodes(episodes, Box(-1, 1, (size,)), Discrete(2) if discrete else Box(-3, 3, (1,)), 1)


CONTROLLERS = {
    "threshold": (1, True, lambda s, shift: (s[:, 0] + shift > 0).astype(int)),
    "plane": (10, True, lambda s, shift: (s.sum(1) + shift > 0).astype(int)),
    "chequered": (2, True, lambda s, shift: (np.sin(9 * s).prod(1) + shift > 0).astype(int)),
    "proportional": (3, False, lambda s, shift: s.mean(1, keepdims=True) + shift / 10),
    "wavy": (2, False, lambda s, shift: np.sin(9 * s).prod(1, keepdims=True) + shift),
}


@pytest.mark.parametrize("name", CONTROLLERS)
def test_a_fitted_model_invents_no_overlap_for_a_controller(name):
    size, discrete, rule = CONTROLLERS[name]
    data = controlled(lambda states, _: rule(states, 0), size, discrete)
    report = ope.evaluate(
        data, policy(lambda states: rule(states, 0.1)), discount=1, held_out=True, steps=200
    )
    assert report["verdict"]["answer"] == UNKNOWN
    assert "deterministic controller" in report["verdict"]["reason"]


@pytest.mark.parametrize("name", ["threshold", "plane", "proportional"])
def test_the_same_controllers_can_be_beaten_once_they_explore(name):
    size, discrete, rule = CONTROLLERS[name]

    def exploring(states, random):
        exact = rule(states, 0)
        return exact ^ (random.random(len(states)) < 0.25) if discrete else random.normal(exact, 0.3)

    report = ope.evaluate(
        controlled(exploring, size, discrete),
        policy(lambda s: rule(s, 1)),
        discount=1,
        held_out=True,
        steps=400,
    )
    assert report["verdict"]["answer"] == "better"


def test_the_gap_between_two_habits_is_outside_the_support():
    data = controlled(
        lambda s, random: random.normal(random.choice([-2, 2], (len(s), 1)), 0.2).clip(-3, 3), 2, False
    )
    between, on_one = (
        ope.fqe(data, policy(lambda s, a=a: s[:, :1] * 0 + a), discount=1, steps=200) for a in (0, 2)
    )
    assert between["unsupported"] > 0.95
    assert on_one["unsupported"] < 0.05


@pytest.mark.parametrize(
    ("habit", "paid_for", "doubted"),
    [(0.5, "habit", True), (0.5, "luck", False), (0, "first action", False), (0, "luck", False)],
    ids=["experts and novices", "a harmless habit", "one weighty choice", "plain noise"],
)
def test_networks_are_doubted_where_the_log_mixes_behaviours_of_different_skill(habit, paid_for, doubted):
    random, episodes = np.random.default_rng(0), []
    for side in random.choice([-1, 1], 400):
        states = random.uniform(-1, 1, (6, 2)).astype(np.float32)
        actions = random.normal(habit * side, 0.5, (5, 1)).clip(-3, 3)
        pay = {"habit": side, "first action": actions[0, 0], "luck": random.normal()}[paid_for]
        episodes.append(Episode(states, actions, np.full(5, float(pay)), True))
    data = Data.from_episodes(episodes, Box(-1, 1, (2,)), Box(-3, 3, (1,)), 5)
    estimate = ope.fqe(data, policy(lambda s: 0 * s[:, :1]), discount=1, held_out=True, steps=200)
    assert any("mixes behaviours" in doubt for doubt in estimate["doubts"]) == doubted


def test_the_possible_returns():
    paid_at_the_end = tabular_log([([0, 0, 1], [0, 0], [0.0, r], True) for r in (0.0, 1.0)], 2, 1, 500)
    assert Study(paid_at_the_end, 1).bounds == (0, 1)
    paid_to_survive = tabular_log([([0, 0, 1], [0, 0], [1.0, 1.0], True)], 2, 1, 3)
    assert Study(paid_to_survive, 0.5).bounds == (1, 1.75)
    overweighted = tabular_log([([0, 0], [0], [1.0], True, [0.1])], 1, 2, 1)
    estimate = ope.is_(overweighted, policy(np.zeros_like), discount=1)
    assert (estimate["value"], estimate["possible"]) == (pytest.approx(10), False)


def test_sepsis_against_its_exact_values():
    pytest.importorskip("icu_sepsis")
    mdp, clinicians = sepsis.exactly()
    assert mdp.value(clinicians) == pytest.approx(0.781845, abs=1e-6)
    assert mdp.value(np.full_like(clinicians, 1 / 25)) == pytest.approx(0.780071, abs=1e-6)
    target = 0.8 * clinicians + 0.2 * np.eye(25)[clinicians.argmax(1)]
    report = ope.evaluate(mdp.log(clinicians, 10_000, 0), TablePolicy(target), discount=1, held_out=True)
    for name, estimate in report["estimates"].items():
        assert estimate["trusted"], name
        # The table's interval also allows for every treatment that its state lacks in the log.
        assert estimate["high"] - estimate["low"] < (0.2 if name == "fqe" else 0.1), name
        assert estimate["value"] == pytest.approx(mdp.value(target), abs=0.03), name
    assert 0.7 < report["verdict"]["lower_bound"] < mdp.value(target)
