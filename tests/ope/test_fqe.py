import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

import offbench
from offbench import ope
from offbench.data import Data, Episode
from support import TOY_DISCOUNTED, policy, tabular_log


def test_a_chain_on_which_the_action_changes_with_the_state():
    episodes = [([0, 1, 2], [a, b], [1.0 + a, 10.0 + 10 * b], True) for a in (0, 1) for b in (0, 1)] * 2
    estimate = ope.fqe(tabular_log(episodes, 3, 2, 9), policy(lambda states: states), discount=0.5)
    assert (estimate["value"], estimate["low"], estimate["high"]) == pytest.approx([1 + 0.5 * 20] * 3)


@pytest.mark.parametrize(("terminated", "value"), [(True, 1), (False, 1 + 0.5 + 0.25)])
def test_it_bootstraps_through_a_time_out_up_to_the_horizon(terminated, value):
    data = tabular_log([([0, 0], [0], [1.0], terminated)], 1, 1, horizon=3)
    assert ope.fqe(data, policy(lambda states: states), discount=0.5)["value"] == value


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 12), st.floats(0.1, 1))
def test_on_a_deterministic_mdp_it_is_the_policys_return(seed, horizon, discount):
    random = np.random.default_rng(seed)
    successors, rewards, choices = (
        random.integers(4, size=(4, 3)),
        random.normal(size=(4, 3)),
        random.integers(3, size=4),
    )
    fragments = [([s, successors[s, a]], [a], [rewards[s, a]], False) for s in range(4) for a in range(3)]
    states, truth = np.arange(4), 0
    for step in range(horizon):
        truth += discount**step * rewards[states, choices[states]].mean()
        states = successors[states, choices[states]]
    estimate = ope.fqe(tabular_log(fragments, 4, 3, horizon), policy(choices.__getitem__), discount=discount)
    assert estimate["value"] == pytest.approx(truth, abs=1e-5)


def test_the_interval_covers_the_truth_in_nine_logs_of_ten():
    covered = []
    for seed in range(60):
        pays = np.random.default_rng(seed).random(80) < 0.3
        data = tabular_log([([0, 0], [0], [float(paid)], True) for paid in pays], 1, 1, 1)
        estimate = ope.fqe(data, policy(lambda states: states), discount=1)
        covered.append(estimate["low"] <= 0.3 <= estimate["high"])
    assert 0.87 <= np.mean(covered) < 1


def test_a_policy_that_samples_and_one_that_leaves_the_data():
    data, random = offbench.load("toy/ood-v0"), np.random.default_rng(0)
    coin = ope.fqe(data, policy(lambda states: random.integers(2, size=len(states))), discount=0.95)
    assert coin["value"] == pytest.approx(TOY_DISCOUNTED / 2, abs=0.3)
    straying = ope.fqe(data, policy(lambda states: 1 + (states == 0)), discount=0.95)
    assert straying["unsupported"] == pytest.approx(0.2, abs=0.05)
    assert straying["low"] < 0.8 * TOY_DISCOUNTED < straying["high"]
    assert ope.fqe(data, policy(lambda states: states * 0 + 2), discount=0.95).keys() == {"unavailable"}


def drifting_log(discrete, horizon):
    """The state decays and the action pushes it; the reward is 100 times the state."""
    random, episodes = np.random.default_rng(0), []
    for _ in range(300):
        actions = random.integers(2, size=8) if discrete else random.uniform(0, 1, (8, 1))
        states = [random.uniform(0, 1)]
        for action in actions.ravel():
            states.append(0.5 * states[-1] + 0.5 * action)
        episodes.append(Episode(np.array(states)[:, None], actions, 100 * np.array(states[:-1]), False))
    return Data.from_episodes(
        episodes, Box(0, 1, (1,)), Discrete(2) if discrete else Box(0, 1, (1,)), horizon
    )


@pytest.mark.parametrize(("discrete", "horizon", "discount"), [(False, 30, 0.9), (True, 5, 1.0)])
def test_networks_find_the_finite_horizon_value_of_a_policy_that_was_not_logged(discrete, horizon, discount):
    data = drifting_log(discrete, horizon)
    act = (lambda states: states[:, 0] < 0.7) if discrete else (lambda states: 1 - states**2 / 2)
    states, truth = data.initial_observations, 0
    for step in range(horizon):
        truth += discount**step * 100 * states.mean()
        states = 0.5 * states + 0.5 * act(states).reshape(-1, 1)
    estimate = ope.fqe(data, policy(act), discount=discount, steps=1000)
    assert estimate["value"] == pytest.approx(truth, rel=0.02)
    assert estimate["settled"]


def coupled_episodes(act, count, random):
    """Four states that pull on each other. The reward is near one point, which chance seldom visits."""
    states, actions = [random.normal(0, 0.3, (count, 4))], []
    for _ in range(60):
        actions.append(act(states[-1]).clip(-1, 1))
        states.append(0.8 * states[-1] + 0.08 * np.sin(2 * np.roll(states[-1], 1, 1)) + 0.15 * actions[-1])
    states = np.stack(states, 1)
    return states, np.stack(actions, 1), np.exp(-4 * np.square(states[:, :-1] - 0.3).sum(2))


@pytest.mark.parametrize("push", [0.05, 0.1, 0.2])
def test_the_interval_allows_for_errors_that_add_up_along_a_steady_policys_path(push):
    random, discounts = np.random.default_rng(0), 0.95 ** np.arange(60)
    logged = coupled_episodes(lambda states: random.normal(0, 0.6, states.shape), 200, random)
    episodes = [Episode(*parts, False) for parts in zip(*logged, strict=True)]
    data = Data.from_episodes(episodes, Box(-9, 9, (4,)), Box(-1, 1, (4,)), 60)
    steady = policy(lambda states: push - 0.3 * states)
    truth = (coupled_episodes(steady.act, 2000, random)[2] @ discounts).mean()
    estimate = ope.fqe(data, steady, discount=0.95, held_out=True, steps=600)
    assert estimate["low"] < truth < estimate["high"]
    # It still tells a gain from none.
    assert estimate["high"] - estimate["low"] < 8


@pytest.mark.parametrize("tabular", [True, False])
def test_a_deadline_is_not_mistaken_for_a_chance_of_ending(tabular):
    states = np.zeros(5, int) if tabular else np.zeros((5, 1))
    episodes = [Episode(states, np.zeros(4, int), np.array([1.0, 1, 1, 7]), True)] * 20
    data = Data.from_episodes(episodes, Discrete(1) if tabular else Box(-1, 1, (1,)), Discrete(1), 4)
    estimate = ope.fqe(data, policy(lambda states: np.zeros(len(states))), discount=1, steps=400)
    assert estimate["value"] == pytest.approx(10, rel=0.02)


def test_a_fit_that_is_too_short_says_so():
    data = drifting_log(False, 1000)
    assert not ope.fqe(data, policy(lambda states: states), discount=0.999, steps=200)["settled"]
