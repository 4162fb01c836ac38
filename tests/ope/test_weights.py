from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import offbench
from offbench import ope
from offbench.data import Data, Episode
from offbench.envs.finite import FiniteMDP, TablePolicy
from offbench.ope import importance
from offbench.ope.study import Study
from support import policy, tabular_log

WEIGHTED = "is,wis,pdis,wpdis"
TWO_STEPS = tabular_log(
    [
        ([0, 1, 2], [0, 1], [1.0, 2.0], True, [0.5, 0.25]),
        ([0, 1, 2], [1, 0], [3.0, 4.0], True, [0.5, 0.75]),
        ([0, 2], [1], [5.0], True, [0.5]),
    ],
    3,
    2,
    horizon=2,
)
TARGET = np.array([[0.75, 0.25], [0.5, 0.5], [0.5, 0.5]])
# The weights after each step are (1.5, 3), (0.5, 1/3) and (0.5, 0.5). The discounted returns are 2, 5, 5.
LAST = 3 + 1 / 3 + 0.5


@pytest.mark.parametrize(
    ("estimator", "value"),
    [
        (ope.is_, (3 * 2 + 5 / 3 + 0.5 * 5) / 3),
        (ope.wis, (3 * 2 + 5 / 3 + 0.5 * 5) / LAST),
        (ope.pdis, (1.5 + 1.5 + 2.5) / 3 + 0.5 * (3 * 2 + 4 / 3) / 3),
        (ope.wpdis, (1.5 + 1.5 + 2.5) / 2.5 + 0.5 * (3 * 2 + 4 / 3) / LAST),
    ],
)
def test_two_steps_by_hand(estimator, value):
    estimate = estimator(TWO_STEPS, TablePolicy(TARGET), discount=0.5)
    assert estimate["value"] == pytest.approx(value)
    assert estimate["ess"] == pytest.approx(LAST**2 / (9 + 1 / 9 + 0.25))
    assert (estimate["max_weight"], estimate["mean_weight"]) == pytest.approx((3, LAST / 3))
    assert estimate["behaviour_probabilities"] == "logged"
    assert not estimate["trusted"]


def weighted_episodes(data, table, discount, logged=None):
    study = Study(data, discount)
    target = np.log(table[data.observations, data.actions])
    whole = study.whole_episodes(data, study.rows)
    return importance.WeightedEpisodes(study, whole, target, data.log_probs if logged is None else logged)


@pytest.mark.parametrize(("name", "first", "second"), [("dr", 3, 3), ("wdr", 2.5, LAST)])
def test_doubly_robust_by_hand(name, first, second):
    actions, states = np.array([2.0, 1, 4, 3, 4]), np.array([3.0, 2, 3, 2, 3])
    now = 3 + (1.5 * (1 - 2) + 0.5 * (3 - 4) + 0.5 * (5 - 4)) / first
    later = (1.5 * 2 + 0.5 * 2) / first + (3 * (2 - 1) + (4 - 3) / 3) / second
    found = weighted_episodes(TWO_STEPS, TARGET, 0.5).estimate(
        importance.FORMS[name], (actions, states), supported=True
    )
    assert found.estimate.value == pytest.approx(now + 0.5 * later)


def problem(seed, **sizes):
    mdp, random = FiniteMDP.random(seed, **sizes), np.random.default_rng(seed)
    behaviour, other = random.dirichlet(np.full(mdp.moves.shape[1], 4), (2, len(mdp.moves)))
    return mdp, behaviour, (behaviour + other) / 2


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(1, 9))
def test_for_the_behaviour_itself_weighting_is_the_mean_return_with_students_interval(seed, horizon):
    mdp, behaviour, _ = problem(seed, horizon=horizon)
    data = mdp.log(behaviour, 200, seed)
    returns = np.add.reduceat(data.rewards * 0.95**data.timesteps, data.episode_starts)
    low, high = stats.t.interval(0.95, 199, returns.mean(), returns.std() / 200**0.5)
    report = ope.evaluate(data, TablePolicy(behaviour), discount=0.95, estimators=WEIGHTED, held_out=True)
    for estimate in report["estimates"].values():
        assert [estimate[part] for part in ("value", "low", "high")] == pytest.approx(
            [returns.mean(), low, high], abs=1e-4
        )
    assert report["verdict"]["answer"] == "the data can't tell"


def errors_in_standard_errors(values, truth):
    return abs(np.mean(values) - truth) / stats.sem(values)


def test_doubly_robust_survives_either_wrong_model_and_not_both():
    mdp, behaviour, _ = problem(1, horizon=3)
    target = np.where(np.arange(3) == 0, 0.7, 0.15) * np.ones((6, 1))
    ahead = np.stack([replace(mdp, horizon=left).state_values(target) for left in (3, 2, 1, 0)])
    worth = (mdp.moves * (mdp.rewards + 0.95 * ahead[1:, None, None])).sum(-1)
    found = {}
    for seed in range(60):
        data = mdp.log(behaviour, 300, seed)
        for right_values in (True, False):
            table = worth if right_values else 2 - worth
            fitted = (
                table[data.timesteps, data.observations, data.actions],
                (table * target).sum(-1)[data.timesteps, data.observations],
            )
            for right_probabilities in (True, False):
                episodes = weighted_episodes(
                    data, target, 0.95, None if right_probabilities else np.full(len(data), -0.5)
                )
                value = episodes.estimate(importance.FORMS["dr"], fitted, supported=True).estimate.value
                found.setdefault((right_values, right_probabilities), []).append(value)
    errors = {case: errors_in_standard_errors(values, mdp.value(target)) for case, values in found.items()}
    assert errors.pop((False, False)) > 10
    assert max(errors.values()) < 3


def test_fragments_and_strangers_get_a_reason():
    toy = ope.evaluate(offbench.load("toy/ood-v0"), policy(np.ones_like), discount=0.95, estimators="all")
    assert [name for name, estimate in toy["estimates"].items() if "value" in estimate] == ["fqe", "model"]
    assert "400 of 400 are fragments" in toy["estimates"]["wdr"]["unavailable"]
    never_followed = ope.evaluate(TWO_STEPS, policy(np.zeros_like), discount=1, estimators=WEIGHTED)[
        "estimates"
    ]
    assert {e.get("unavailable") for e in never_followed.values()} == {
        "no logged episode takes the policy's actions throughout"
    }


@pytest.mark.parametrize(("ratio", "fate"), [(0.1, "vanish"), (9, "explode")])
def test_a_thousand_ratios_are_never_infinity_or_a_silent_zero(ratio, fate):
    episodes = [([0] * 1001, [0] * 1000, [float(n)] * 1000, False, [0.1] * 1000) for n in (1, 3)]
    target = TablePolicy(np.array([[0.1 * ratio, 1 - 0.1 * ratio]]))
    found = ope.evaluate(tabular_log(episodes, 1, 2, 1000), target, discount=1, estimators=WEIGHTED)[
        "estimates"
    ]
    assert found["is"] == found["pdis"] == {"unavailable": f"the weights {fate} over the horizon"}
    assert found["wis"]["value"] == pytest.approx(2000) == found["wpdis"]["value"]
    assert (found["wis"]["low"], found["wis"]["high"]) == (1000, 3000)


def test_what_a_policy_does_outweighs_what_it_states():
    mdp, behaviour, target = problem(0, horizon=2)
    data, greedy = mdp.log(behaviour, 500, 0), target.argmax(1).__getitem__
    stating = policy(greedy, log_prob=TablePolicy(target).log_prob)
    assert ope.is_(data, stating, discount=1) == ope.is_(data, policy(greedy), discount=1)


def bandit(count=4000, logged=True):
    """Actions are in units of ten. The reward is the action times the state."""
    random = np.random.default_rng(0)
    states, actions = random.uniform(0, 2, (count, 1)), random.normal(0, 10, (count, 1))
    densities = stats.norm.logpdf(actions, 0, 10)
    episodes = [
        Episode(np.stack([s, s]), a[None], s * a, True, density if logged else None)
        for s, a, density in zip(states, actions, densities, strict=True)
    ]
    return Data.from_episodes(episodes, Box(0, 2, (1,)), Box(-np.inf, np.inf, (1,)), 1)


@pytest.mark.parametrize("logged", [True, False])
def test_continuous_actions_with_a_density(logged):
    random = np.random.default_rng(1)
    sampling = policy(
        lambda states: random.normal(3 * states, 8),
        log_prob=lambda s, a: stats.norm.logpdf(a, 3 * s, 8)[:, 0],
    )
    report = ope.evaluate(bandit(logged=logged), sampling, discount=1, estimators=WEIGHTED, held_out=True)
    for estimate in report["estimates"].values():
        assert estimate["value"] == pytest.approx(4, abs=0.6)
        assert estimate["behaviour_probabilities"] == ("logged" if logged else "fitted")
        assert "kernel_widths" not in estimate
    assert report["verdict"]["answer"] == "better"
    assert (report["verdict"]["lower_bound"] is None) != logged


def test_a_deterministic_policy_is_smoothed_and_says_so():
    report = ope.evaluate(bandit(), policy(lambda states: 3 * states), discount=1, held_out=True, steps=600)
    smoothed, robust = report["estimates"]["wis"], report["estimates"]["wdr"]
    assert smoothed["kernel_widths"] == pytest.approx([5], rel=0.1)
    assert "kernel" in smoothed["omits"]
    assert not smoothed["trusted"]
    assert (smoothed["value"], robust["value"]) == pytest.approx((4, 4), abs=0.4)
    assert (report["verdict"]["answer"], report["verdict"]["lower_bound"]) == ("better", None)
