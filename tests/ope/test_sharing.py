"""What the estimators ask of a policy, what they keep, and how they run in the harness."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import offbench
from offbench import ope, registry
from offbench.data import Data, Episode
from offbench.harness import estimation
from offbench.ope import behaviour, departures, study
from offbench.registry.starts import evaluation_starts
from support import policy, random_log, tabular_log, write_agent


def test_the_policy_is_asked_once_about_each_row_up_to_the_cap(monkeypatch):
    monkeypatch.setattr(study, "MAX_ROWS", 1000)
    asked = []

    def act(observations):
        asked.append(len(observations))
        return np.zeros(len(observations), int)

    report = ope.evaluate(
        random_log(discrete=True, episodes=500, length=2), policy(act), discount=1, steps=200
    )
    assert all("value" in estimate for estimate in report["estimates"].values())
    rows, ends, starts = 1000, 500, 2000
    assert sum(asked) == rows + ends + starts
    asked.clear()
    ope.evaluate(random_log(discrete=True, episodes=2000, length=2), policy(act), discount=1, steps=200)
    assert sum(asked) == rows + ends + starts


def test_one_long_episode_is_cut_to_the_cap_and_still_has_halves(monkeypatch):
    monkeypatch.setattr(study, "MAX_ROWS", 1000)
    capped = study.Study(random_log(discrete=True, episodes=1, length=5000), 0.9)
    assert np.flatnonzero(capped.log.truncations).tolist() == [999]
    assert capped.halves.mean(1) == pytest.approx([0.5] * 4, abs=0.05)


def test_the_behaviour_is_fitted_once_for_a_log(monkeypatch, tmp_path):
    fits, fit = [], behaviour.Behaviour.fit
    monkeypatch.setattr(behaviour.Behaviour, "fit", lambda log: fits.append(log) or fit(log))
    data, first = random_log(discrete=True, length=2), policy(lambda states: states[:, 0] > 0)
    found = [ope.wis(log, first, discount=1, cache=tmp_path) for log in (data, data, replace(data))]
    assert len(fits) == 1
    assert found[0] == found[1] == found[2]
    assert found[0]["behaviour_probabilities"] == "fitted"


def test_an_estimate_does_not_depend_on_which_others_were_asked_for():
    class Coin:
        def reset(self, count, seed):
            self.random = np.random.default_rng(seed)

        def act(self, observations):
            return self.random.integers(2, size=len(observations))

    data, options = random_log(discrete=True, length=2), {"discount": 1, "steps": 200}
    together = ope.evaluate(data, Coin(), **options)["estimates"]
    assert (together["fqe"], together["wdr"]) == (
        ope.fqe(data, Coin(), **options),
        ope.wdr(data, Coin(), **options),
    )


class Counting:
    """It pushes for its first two steps."""

    def reset(self, count, seed):
        self.steps = 0

    def act(self, observations):
        return np.full(len(observations), self.steps < 2)

    def observe(self, rewards):
        self.steps += 1


def test_the_model_rolls_out_a_policy_with_memory_to_the_end_of_its_episodes():
    random, episodes = np.random.default_rng(0), []
    for _ in range(400):
        states, actions = [0.0], []
        while states[-1] < 4.5:
            actions.append(random.integers(2))
            states.append(states[-1] + 1 + actions[-1])
        episodes.append(
            Episode(np.array(states)[:, None], np.array(actions), 1.0 + np.array(states[:-1]), True)
        )
    data = Data.from_episodes(episodes, Box(0, 9, (1,)), Discrete(2), 20)
    report = ope.evaluate(data, Counting(), discount=0.9, estimators="all")
    assert report["estimates"].pop("model")["value"] == pytest.approx(1 + 0.9 * 3 + 0.81 * 5, rel=0.03)
    assert all("history" in estimate["unavailable"] for estimate in report["estimates"].values())
    assert report["verdict"]["answer"] == "the data can't tell"


@pytest.mark.parametrize(
    "name", ["offbench/pointmaze-medium-v0", "D4RL/antmaze/umaze-v1", "D4RL/pointmaze/open-v2"]
)
def test_in_a_maze_only_episodes_that_begin_like_the_evaluations_are_starts(name):
    task = registry.task(name)
    with task.simulator.make(task.horizon) as env:
        own = [env.reset(seed=seed)[0] for seed in range(10)]
    places = [np.r_[o["achieved_goal"], o["desired_goal"]] for o in own]
    episodes = [
        Episode(np.stack([p, p]), np.zeros(1, int), np.zeros(1), False)
        for p in [*places, np.roll(places[0], 2)]
    ]
    data = Data.from_episodes(episodes, Box(-99, 99, (4,)), Discrete(1), task.horizon)
    assert evaluation_starts(task, data).tolist() == [True] * 10 + [False]
    none = ope.fqe(data, policy(lambda states: 0 * states[:, 0]), discount=1, starts=np.zeros(11, bool))
    assert none == {"unavailable": "no logged episode begins as the evaluation's do"}


def test_a_record_has_every_default_estimator_and_the_verdict(evaluate):
    record = evaluate(write_agent(), ope="default")
    alone = ope.evaluate(offbench.load("toy/ood-v0"), policy(np.ones_like), discount=0.95)
    assert list(record["ope"]) == ["is", "wis", "pdis", "wpdis", "fqe", "dr", "wdr"]
    assert (record["ope"], record["verdict"]) == (alone["estimates"], alone["verdict"])


def test_a_faulty_log_prob_does_not_fail_the_run(evaluate):
    record = evaluate(write_agent(more="Policy.log_prob = lambda self: 1 / 0"), ope="fqe")
    assert record["verdict"]["answer"] == "better"


def test_an_estimator_that_fails_costs_only_the_estimates(evaluate, monkeypatch):
    monkeypatch.setattr(estimation, "evaluation_starts", lambda task, data: np.ones(1))
    record = evaluate(write_agent(), ope="fqe")
    assert record["status"] == "ok"
    assert record["ope"]["fqe"]["unavailable"].startswith("the estimator failed: starts must have")


def test_departures_come_with_their_evidence():
    episodes = (
        [([0, 2], [0], [1.0], True)] * 6 + [([0, 2], [1], [3.0], True)] * 2 + [([1, 2], [1], [0.0], True)] * 2
    )
    [found] = ope.evaluate(
        tabular_log(episodes, 3, 2, 1), policy(np.ones_like), discount=1, estimators="fqe"
    )["departures"]
    evidence = {
        "log_action": 0,
        "log_rows": 6,
        "log_value": 1,
        "policy_action": 1,
        "policy_rows": 2,
        "policy_value": 3,
    }
    assert found == pytest.approx({"state": 0, "share": 0.6} | evidence)

    data = random_log(discrete=False, actions=1)
    high = data.observations[:, 2] > np.quantile(data.observations[:, 2], 0.8)
    worst = departures.by_feature(data, data.actions + high[:, None])[0]
    assert (worst["feature"], worst["rows"], worst["from"]) == (2, 100, data.observations[high, 2].min())
    assert worst["policy_action"][0] - worst["log_action"][0] == pytest.approx(1)
