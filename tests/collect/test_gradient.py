from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

from offbench.collect import exact, settings_for
from offbench.collect.learner import Learner
from offbench.collect.rollout import Simulators


def assess(method, lag=0.0, **changes):
    return exact.assess(settings_for(method, discount=exact.DISCOUNT, **changes), lag)


@pytest.mark.parametrize(
    ("method", "lag", "changes"),
    [
        ("reinforce", 0, {}),
        ("reinforce", 0, {"baseline": True}),
        ("to-go", 0, {}),
        ("baseline", 0, {}),
        ("baseline", 0, {"credit": "gae", "trace_decay": 1}),
        ("baseline", 0, {"clip": 0.2}),
        ("reinforce", 1.4, {}),
        ("reuse", 1.4, {}),
    ],
)
def test_unbiased_forms_give_the_exact_gradient(method, lag, changes):
    assert assess(method, lag, **changes).bias < 1e-12


@pytest.mark.parametrize(
    ("method", "lag", "changes"),
    [
        ("baseline", 0, {"discount_steps": False}),
        ("baseline", 0, {"credit": "gae", "trace_decay": 0}),
        ("kl", 0.4, {}),
        ("reuse", 1.4, {"clip": 0.2}),
    ],
)
def test_the_other_forms_are_biased(method, lag, changes):
    assert assess(method, lag, **changes).bias > 0.01


def test_each_switch_saves_variance():
    assert assess("reinforce").variance > assess("to-go").variance > assess("baseline").variance
    assert assess("reuse", 1.4).variance > assess("kl", 1.4).variance > assess("kl", 1.4, clip=0.2).variance


def test_a_kl_limit_limits_the_bias_of_step_weights():
    near, far = assess("kl", 0.4), assess("kl", 1.4)
    assert near.kl < far.kl
    assert near.bias < far.bias / 2


def test_the_docs_show_the_current_table():
    assert exact.table() in (Path(__file__).parents[2] / "docs" / "collect.md").read_text(encoding="utf-8")


class SmallMDP(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(2)
    start, moves, rewards = (
        exact.START.numpy().cumsum(),
        exact.TRANSITIONS.numpy().cumsum(2),
        exact.REWARDS.numpy(),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.start.searchsorted(self.np_random.random())
        return self.state, {}

    def step(self, action):
        reward = self.rewards[self.state, action]
        self.state = self.moves[self.state, action].searchsorted(self.np_random.random())
        return self.state, reward, False, False, {}


def test_the_learner_finds_the_exact_gradient_from_an_old_batch():
    """The whole path from simulator to backward pass, with a network that is a table of logits."""
    spec = gym.envs.registration.EnvSpec("SmallMDP-v0", SmallMDP, max_episode_steps=exact.HORIZON)
    settings = settings_for("reuse", discount=exact.DISCOUNT, actor_hidden=(), critic_hidden=())
    learner = Learner(SmallMDP.observation_space, SmallMDP.action_space, settings, seed=0)
    table, critic = learner.actor.network[0], learner.critic[0]
    table.weight.data = (exact.LOGITS - torch.tensor([0.0, 1.0])).T.float()
    critic.weight.data = exact.state_values(exact.LOGITS).mean(0)[None].float()
    with Simulators(partial(gym.make, spec, disable_env_checker=True)) as simulators:
        steps = learner.prepare(simulators.roll_out(learner.policy(), 160_000, np.random.default_rng(0)))

    table.weight.data = exact.LOGITS.T.float()
    (exact.HORIZON * learner.objective(steps, torch.arange(len(steps.inputs)))).backward()
    gradient = exact.exact_gradient(exact.LOGITS)
    standard_error = (exact.assess(settings, 1.0).variance / len(steps.lengths)) ** 0.5
    assert (table.weight.grad.T - gradient).norm() / gradient.norm() < 3 * standard_error < 0.15
