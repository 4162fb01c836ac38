import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import distributions

from offbench.collect import settings_for
from offbench.collect.actions import distribution_for
from offbench.collect.learner import Learner
from offbench.collect.policies import NetworkPolicy, UniformPolicy
from offbench.envs.finite import TablePolicy
from offbench.errors import InputError

BOX = spaces.Box(np.float32([-1, 0]), np.float32([1, 5]))
OBSERVATIONS = spaces.Box(-np.inf, np.inf, (3,))


def test_the_squashed_density_is_the_one_that_torch_derives():
    gaussian, outputs = distribution_for(BOX, np.array([-0.5, 0.2])), np.tile([0.4, -2.0], (100, 1))
    actions = gaussian.sample(outputs, np.random.default_rng(0))
    oracle = distributions.TransformedDistribution(
        distributions.Normal(3 * torch.tensor(outputs / 3).tanh(), torch.tensor([-0.5, 0.2]).double().exp()),
        [
            distributions.TanhTransform(),
            distributions.AffineTransform(torch.tensor([0, 2.5]), torch.tensor([1, 2.5])),
        ],
    )
    expected = oracle.log_prob(torch.tensor(actions).double()).sum(1)
    np.testing.assert_allclose(gaussian.log_prob(outputs, actions), expected, atol=1e-5)


@pytest.mark.parametrize("space", [spaces.Box(0, 5, (1,)), spaces.Box(-np.inf, np.inf, (1,))])
def test_samples_follow_the_logged_density(space):
    gaussian, outputs = distribution_for(space, -0.3), np.full((50_000, 1), 0.7)
    samples = gaussian.sample(outputs, np.random.default_rng(0))
    grid = np.linspace(samples.min(), samples.max(), len(outputs))
    cumulative = np.exp(gaussian.log_prob(outputs, grid[:, None])).cumsum() * (grid[1] - grid[0])
    assert np.abs(cumulative - np.sort(samples[:, 0]).searchsorted(grid) / len(samples)).max() < 0.01


def test_saturated_actions_stay_inside_the_bounds_with_a_finite_density():
    gaussian, outputs = distribution_for(BOX, 3.0), np.full((1000, 2), 50.0)
    actions = gaussian.sample(outputs, np.random.default_rng(0))
    assert actions.dtype == np.float32
    assert ((BOX.low < actions) & (actions < BOX.high)).all()
    assert np.isfinite(gaussian.log_prob(outputs, actions)).all()


@pytest.mark.parametrize("space", [spaces.Discrete(4, start=-1), spaces.MultiDiscrete([2, 2], start=[0, 3])])
def test_discrete_actions_come_as_often_as_their_logged_probability(space):
    categorical, logits = distribution_for(space, 0), np.tile(np.log([1, 2, 3, 4]), (20_000, 1))
    actions = categorical.sample(logits, np.random.default_rng(0))
    kinds, counts = np.unique(actions, axis=0, return_counts=True)
    assert all(kind in space for kind in kinds)
    np.testing.assert_allclose(np.exp(categorical.log_prob(logits[:4], kinds)), [0.1, 0.2, 0.3, 0.4])
    np.testing.assert_allclose(counts / len(actions), [0.1, 0.2, 0.3, 0.4], atol=0.01)


def test_a_table_never_takes_an_action_of_probability_zero():
    policy, states = TablePolicy(np.array([[1.0, 0, 0, 0], [0, 0.25, 0, 0.75]])), np.ones(20_000, dtype=int)
    actions = policy.sample(states, np.random.default_rng(0))
    assert set(actions) == {1, 3}
    assert np.mean(actions == 3) == pytest.approx(0.75, abs=0.01)
    np.testing.assert_allclose(np.exp(policy.log_prob(states, actions)), np.where(actions == 3, 0.75, 0.25))


def test_the_uniform_density_is_one_over_the_volume():
    policy, observations = UniformPolicy(BOX), np.zeros((20_000, 3))
    actions = policy.sample(observations, np.random.default_rng(0))
    np.testing.assert_allclose([actions.min(0), actions.max(0)], [BOX.low, BOX.high], atol=0.01)
    np.testing.assert_allclose(policy.log_prob(observations, actions), -np.log(10))


@pytest.mark.parametrize("space", [BOX, spaces.Box(-np.inf, np.inf, (2,)), spaces.Discrete(3)])
def test_saved_policies_give_the_ratios_that_the_learner_trains_on(space, tmp_path):
    learner, rng = Learner(OBSERVATIONS, space, settings_for(), seed=0), np.random.default_rng(0)
    observations = rng.normal(size=(50, 3))
    before = learner.policy()
    actions = before.sample(observations, rng)
    arguments = torch.tensor(before.inputs(observations)), torch.tensor(before.distribution.latent(actions))
    with torch.no_grad():
        old = learner.actor(*arguments)
        for parameter in learner.actor.parameters():
            parameter += torch.tensor(rng.normal(0, 0.1, parameter.shape))
        expected = learner.actor(*arguments) - old
    learner.policy().save(tmp_path / "policy.npz")
    after = NetworkPolicy.load(tmp_path / "policy.npz", OBSERVATIONS, space)
    log_ratios = after.log_prob(observations, actions) - before.log_prob(observations, actions)
    assert np.abs(log_ratios).max() > 0.1
    np.testing.assert_allclose(log_ratios, expected, atol=1e-4)
    with pytest.raises(InputError, match="3 inputs"):
        NetworkPolicy.load(tmp_path / "policy.npz", BOX, space)


@pytest.mark.parametrize("space", [spaces.Box(0, np.inf, (1,)), spaces.Box(0, 3, (1,), int), spaces.Text(3)])
def test_other_action_spaces_are_refused(space):
    with pytest.raises(InputError, match="Actions must be"):
        distribution_for(space, 0)
