from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch

from offbench.collect import settings_for, train
from offbench.collect.learner import Learner
from offbench.collect.rollout import Episodes, Simulators
from offbench.collect.settings import METHODS
from offbench.errors import InputError

SMALL = {"batch_steps": 200, "actor_hidden": (16,), "critic_hidden": (16,)}


class Echo(gym.Env):
    """Shows 0 or 1, and pays 1 less the action's distance from it."""

    observation_space = gym.spaces.Discrete(2)

    def __init__(self, discrete):
        self.action_space = gym.spaces.Discrete(2) if discrete else gym.spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = int(self.np_random.random() < 0.5)
        return self.shown, {}

    def step(self, action):
        reward = 1 - abs(action.item() - self.shown)
        return self.reset()[0], reward, False, False, {}


def echo(discrete=True):
    spec = gym.envs.registration.EnvSpec("Echo-v0", Echo, max_episode_steps=2)
    return gym.make(spec, disable_env_checker=True, discrete=discrete)


@pytest.mark.parametrize("discrete", [True, False])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns(method, discrete):
    settings = settings_for(method, **SMALL, learning_rate=0.03, minibatches=1)
    checkpoints = train(partial(echo, discrete), 3000, settings)
    assert checkpoints[0].mean_return == pytest.approx(1, abs=0.2)
    assert checkpoints[-1].mean_return > 1.7


def test_the_kl_limit_ends_an_update_early():
    def distance(kl_limit):
        settings = settings_for("kl", **SMALL, kl_limit=kl_limit, epochs=60)
        with Simulators(echo) as simulators:
            learner = Learner(simulators.observation_space, simulators.action_space, settings, seed=0)
            rng = np.random.default_rng(0)
            return learner.update(simulators.roll_out(learner.policy(), 200, rng), 0.003, rng)

    assert 0.02 < distance(0.02) < 0.03
    assert distance(None) > 0.2


def test_old_batches_count_in_the_update():
    def final_weights(kept_batches):
        settings = settings_for("reuse", **SMALL, kept_batches=kept_batches)
        return [checkpoint.policy.arrays["weight_1"] for checkpoint in train(echo, 400, settings)]

    fresh, reused = final_weights(1), final_weights(2)
    assert np.array_equal(fresh[1], reused[1])
    assert np.abs(fresh[2] - reused[2]).max() > 1e-4


def test_only_a_time_out_bootstraps_and_from_its_own_final_observation():
    space = gym.spaces.Box(-10, 10, (1,))
    settings = settings_for(discount=0.5, trace_decay=0, critic_hidden=())
    learner = Learner(space, gym.spaces.Discrete(2), settings, seed=0)
    learner.critic[0].weight.data = torch.ones(1, 1)
    episodes = Episodes(
        observations=np.array([[1.0], [2.0], [3.0], [4.0]]),
        actions=np.zeros(4, dtype=int),
        log_probs=np.zeros(4),
        rewards=np.ones(4),
        terminations=np.array([False, True, False, False]),
        truncations=np.array([False, False, False, True]),
        final_observations=np.array([[6.0], [8.0]]),
        lengths=np.array([2, 2]),
        seeds=np.zeros(2),
    )
    assert learner.prepare(episodes).targets.tolist() == pytest.approx([2, 1, 3, 5], rel=1e-3)


def test_an_interrupted_run_ends_as_it_would_have(tmp_path):
    run = partial(train, partial(echo, False), 1000, settings_for("reuse", **SMALL))
    reported = []

    def interrupt(checkpoint):
        reported.append(checkpoint.steps)
        if checkpoint.steps == 400:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(folder=tmp_path, report=interrupt)
    resumed, whole = run(folder=tmp_path, report=interrupt), run()
    assert reported == [0, 200, 400, 600, 800, 1000]
    assert [c.mean_return for c in resumed] == [c.mean_return for c in whole]
    np.testing.assert_equal(resumed[-1].policy.arrays, whole[-1].policy.arrays)
    with pytest.raises(InputError, match="differs in seed"):
        run(folder=tmp_path, seed=1)


@pytest.mark.parametrize(
    ("method", "changes", "message"),
    [
        ("sac", {}, "Unknown method"),
        ("ppo", {"clipp": 0.1}, "clipp"),
        ("ppo", {"discount": 1.5}, "discount"),
        ("ppo", {"baseline": False}, "needs baseline"),
        ("reuse", {"minibatches": 4}, "needs minibatches=1"),
    ],
)
def test_bad_settings_are_named(method, changes, message):
    with pytest.raises(InputError, match=message):
        settings_for(method, **changes)
