"""Each method's losses on a case that is worked out by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from offbench.data import Run
from offbench.engine import Batch, Problem
from offbench_baselines import awac, bcq, bear, cql, dqn, dt, edac, fql, iql, ispg, onestep, rebrac, td3bc
from support import random_log

DISCRETE, CONTINUOUS = Problem(1, 2, False, True), Problem(1, 1, False, False)
SECOND = [0.0, 1.0]
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def linear(network, bias, slope=0.0):
    """Make a network without hidden layers answer `bias`, plus `slope` times its last input."""
    [layer] = [module for module in network.modules() if isinstance(module, torch.nn.Linear)]
    with torch.no_grad():
        layer.weight.zero_()[:, -1] = slope
        layer.bias.copy_(torch.tensor(bias))


def critics(algorithm, *biases, slope=0.0, target_shift=0.0):
    for critic, target, bias in zip(
        algorithm.critic.members, algorithm.target.network.members, biases, strict=True
    ):
        linear(critic, bias, slope)
        linear(target, np.add(bias, target_shift), slope)


def batch(*actions, progress=1.0, **extras):
    """A row for each action, with reward 1 and discount 0.5."""
    states, ones = torch.zeros(len(actions), 1), torch.ones(len(actions))
    columns = {name: torch.tensor(values) for name, values in extras.items()}
    return Batch(states, torch.tensor(actions), ones, states, ones / 2, torch.tensor(progress), columns)


def check(losses, tolerance=1e-4, **expected):
    assert {name: losses[name].item() for name in expected} == pytest.approx(expected, abs=tolerance)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_dqn_and_the_lagrange_form_of_cql():
    algorithm = cql.DiscreteCQL(cql.Config(hidden=(), alpha=2, target_gap=0.25), DISCRETE)
    linear(algorithm.critic, [3.0, 3.0])
    linear(algorithm.target, [8.0, 2.0])
    algorithm.log_multiplier.value.data.fill_(math.log(3))
    excess = 3 * 2 * (math.log(2) - 0.25)
    check(algorithm.losses(batch(SECOND)), critic=(3 - (1 + 0.5 * 8)) ** 2 + excess, log_multiplier=-excess)


def test_sac():
    algorithm = dqn.SAC(dqn.Config(hidden=()), CONTINUOUS)
    linear(algorithm.actor, [0.0, -5.0])
    critics(algorithm, [1.0], [2.0])
    entropy = -5 + 0.5 + LOG_ROOT_TWO_PI
    target, variance = 1 + 0.5 * (1 + entropy), 0.25 * 0.5
    losses = algorithm.losses(batch(*[[0.0]] * 20_000))
    check(losses, 0.05, actor=-entropy - 1, critic=(1 - target) ** 2 + (2 - target) ** 2 + 2 * variance)
    # The entropy is below its target of -1, so the temperature rises.
    assert torch.autograd.grad(losses["log_temperature"], algorithm.log_temperature.value)[0] < 0


def test_continuous_cqls_penalty_estimates_the_log_of_the_integral_of_exp_q():
    algorithm = cql.ContinuousCQL(cql.Config(hidden=(), samples=20_000, alpha=2, max_backup=True), CONTINUOUS)
    linear(algorithm.actor, [0.0, 0.0])
    critics(algorithm, [0.0], [0.0], slope=1)
    gap = math.log(3 * 20_000 * (math.e - 1 / math.e)) - 0.25
    # The best of many actions is worth almost 1.
    check(algorithm.losses(batch([0.25])), 0.05, critic=2 * (0.25 - 1.5) ** 2 + 2 * 2 * gap)


def test_iql():
    algorithm = iql.IQL(iql.Config(hidden=()), DISCRETE)
    linear(algorithm.value, [2.0])
    linear(algorithm.actor, [0.0, 0.0])
    critics(algorithm, [9.0, 1.0], [9.0, 5.0], target_shift=0.5)
    # The advantage is min(1.5, 5.5) - 2, and the target 1 + 0.5 * 2.
    check(
        algorithm.losses(batch(SECOND)),
        value=0.3 * 0.5**2,
        critic=1 + 3**2,
        actor=math.exp(-1.5) * math.log(2),
    )


def test_continuous_bcq():
    algorithm = bcq.ContinuousBCQ(bcq.Config(hidden=(), vae_hidden=()), CONTINUOUS)
    linear(algorithm.vae.encoder, [1.0, 1.0, 0.0, 0.0])
    linear(algorithm.vae.decoder, [math.atanh(0.5)])
    linear(algorithm.actor, [99.0])
    linear(algorithm.target_actor, [-99.0])
    critics(algorithm, [0.0], [4.0], slope=1)
    target = 1 + 0.5 * (0.45 + 0.25 * 4)
    check(
        algorithm.losses(batch([0.0])),
        vae=0.25 + 0.5 * 0.5,
        actor=-0.55,
        critic=target**2 + (4 - target) ** 2,
    )


def test_discrete_bcq_passes_over_a_rare_action():
    algorithm = bcq.DiscreteBCQ(bcq.Config(hidden=()), DISCRETE)
    linear(algorithm.behaviour, [0.0, math.log(4)])
    linear(algorithm.critic, [9.0, 1.5])
    linear(algorithm.target, [9.0, 2.0])
    cloning = -math.log(0.8) + 0.01 * math.log(4) ** 2 / 2
    check(algorithm.losses(batch(SECOND)), behaviour=cloning, critic=0.5 * 0.5**2)


@pytest.mark.parametrize(("kernel", "distance"), [("laplacian", 3), ("gaussian", 5)])
def test_bears_mmd(kernel, distance):
    ours, theirs = torch.zeros(4, 1, 2), torch.tensor([1.0, 2.0]).expand(4, 1, 2)
    expected = math.sqrt(2 - 2 * math.exp(-distance / 40) + 1e-6)
    assert bear.mmd(ours, theirs, kernel, 20).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("progress", "value"), [(0.0, 0), (0.5, 3)])
def test_bear_sees_q_only_after_its_warm_up(progress, value):
    algorithm = bear.DiscreteBEAR(bear.Config(hidden=()), DISCRETE)
    linear(algorithm.behaviour, [-9.0, 0.0])
    linear(algorithm.actor, [0.0, 0.0])
    critics(algorithm, [2.0, 4.0], [6.0, 8.0])
    target = 1 + 0.5 * (3 + 0.25 * 4)
    losses = algorithm.losses(batch(SECOND, progress=progress))
    check(losses, actor=0.45 - value, log_multiplier=-0.45, critic=(4 - target) ** 2 + (8 - target) ** 2)


def test_onestep_backs_up_the_logged_next_action_or_else_the_behaviours():
    config = onestep.Config(hidden=(), alpha=2)
    evaluation, improvement = onestep.Evaluation(config, DISCRETE), onestep.Improvement(config, DISCRETE)
    linear(evaluation.behaviour, [0.0, math.log(3)])
    critics(evaluation, [8.0, 0.0])
    rows = batch(SECOND, SECOND, next_actions=[[1.0, 0.0]] * 2, has_next=[1.0, 0.0])
    check(evaluation.losses(rows), critic=((1 + 0.5 * 8) ** 2 + (1 + 0.5 * 2) ** 2) / 2)
    improvement.load_state_dict(evaluation.state_dict(), strict=False)
    linear(improvement.actor, [0.0, 0.0])
    check(improvement.losses(rows), actor=2 * 0.5 * math.log(4 / 3) - 4)


def test_ispg_weights_steps_or_whole_trajectories():
    # The policy takes each action half of the time; the log took the second with probability 0.25 or 0.5.
    log_probs, to_go = np.log([0.25, 0.5, 0.5, 0.5]).tolist(), [3.0, 1.0, 2.0, 1.0]
    steps = batch(*[SECOND] * 4, log_probs=log_probs, to_go=to_go)
    episodes = replace(steps, observations=torch.zeros(2, 2, 1), actions=steps.actions.view(2, 2, 2))
    episodes = replace(
        episodes, extras={n: v.view(2, 2) for n, v in steps.extras.items()} | {"mask": torch.ones(2, 2)}
    )
    for rows, ratios, weights in [
        (steps, "step", [1.6, 0.8, 0.8, 0.8]),
        (episodes, "trajectory", [4 / 3] * 2 + [2 / 3] * 2),
    ]:
        algorithm = ispg.Ascent(ispg.Config(hidden=(), ratios=ratios), DISCRETE)
        linear(algorithm.actor, [0.0, 0.0])
        linear(algorithm.value, [1.0])
        penalty = -math.log(2) / 4 - 0.1
        gain = np.mean(np.multiply(weights, np.subtract(to_go, 1))) * math.log(2)
        check(algorithm.losses(rows), actor=penalty + gain, log_multiplier=-penalty)


def test_td3bc_and_rebrac():
    shared = {"hidden": (), "noise": 0.0}
    config = rebrac.Config(**shared, actor_penalty=2, critic_penalty=4)
    rows = batch([0.0], [0.0], next_actions=[[0.0]] * 2, has_next=[1.0, 0.0])
    for algorithm, actor, targets in [
        (td3bc.TD3BC(td3bc.Config(**shared), CONTINUOUS), 0.25 - 2.5, [0.25]),
        (rebrac.ReBRAC(config, CONTINUOUS), 2 * 0.25 + 1, [-0.25, 0.25]),
    ]:
        linear(algorithm.actor, [math.atanh(0.5)])
        linear(algorithm.target_actor, [math.atanh(-0.5)])
        critics(algorithm, [3.0], [-1.0], slope=1)
        check(
            algorithm.losses(rows),
            actor=actor,
            critic=np.mean([(3 - t) ** 2 + (1 + t) ** 2 for t in targets]),
        )


def test_awac():
    algorithm = awac.AWAC(awac.Config(hidden=(), temperature=0.5), CONTINUOUS)
    linear(algorithm.actor.mean, [0.0])
    algorithm.sample = lambda observations: torch.full((1, 1), 0.25)
    critics(algorithm, [0.0], [1.0], slope=1)
    actor = math.exp((0.5 - 0.25) / 0.5) * (0.5 * 0.5**2 + LOG_ROOT_TWO_PI)
    check(algorithm.losses(batch([0.5])), actor=actor, critic=(0.5 - 1.125) ** 2 + (1.5 - 1.125) ** 2)


def test_edacs_diversity_is_the_mean_cosine_between_the_critics_slopes():
    algorithm = edac.EDAC(edac.Config(hidden=(), critics=3, diversity=2), Problem(1, 2, False, False))
    algorithm.critic.weights[0].data[:, 1:, 0] = torch.tensor([[2.0, 0], [0, 3], [4, 4]])
    penalty = algorithm.penalties(batch([0.0, 0.0]), None)
    check(penalty, critic=2 * 4 * math.sqrt(0.5) / (3 - 1))
    assert torch.autograd.grad(penalty["critic"], algorithm.critic.weights[0])[0].abs().sum() > 0


def test_fql():
    algorithm = fql.FQL(fql.Config(hidden=(), alpha=3), CONTINUOUS)
    linear(algorithm.flow, [0.0], slope=1)
    # The velocity is the time, so ten Euler steps move a point by 0.45.
    assert algorithm.integrate(torch.zeros(1, 1), torch.zeros(1, 1)).item() == pytest.approx(0.45)
    linear(algorithm.flow, [9.0])
    linear(algorithm.actor, [0.5])
    critics(algorithm, [0.0], [2.0], slope=1)
    losses = algorithm.losses(batch(*[[0.0]] * 20_000))
    check(losses, actor=3 * 0.25 - 1.5, critic=(1.75**2 + 0.25**2) / 2)
    check(losses, 0.5, flow=9**2 + 1)


def test_the_decision_transformer_acts_as_it_was_taught_and_sees_no_future():
    data = random_log(discrete=False)
    policy = dt.train(data, Run(1, config={"context": 3, "width": 8, "blocks": 1, "target_return": 7.0}))
    policy.reset(1, 0)
    actions = []
    for row in range(5):
        actions.append(policy.act(data.observations[row : row + 1])[0])
        policy.observe(np.ones(1))
    steps = torch.arange(2, 5)[None]
    window = steps, (7 - steps) / policy.unit, policy.trained.encode(data.observations[2:5])[None]
    taught = policy.trained.algorithm.predict(*window, torch.tensor(np.array([actions[2:]])))
    np.testing.assert_allclose(taught[0, -1].detach(), actions[-1], atol=1e-6)
