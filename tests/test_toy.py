from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from matplotlib.image import imread

import offbench
import offbench.envs
from offbench import demo
from support import ROOT


def test_the_environment_passes_gymnasiums_check():
    check_env(gymnasium.make("toy/ood-v0").unwrapped)


def test_only_action_1_pays_and_episodes_are_cut_at_100():
    env = gymnasium.make("toy/ood-v0")
    env.reset(seed=0)
    states, rewards, terminated, truncated, _ = zip(*(env.step(n % 3) for n in range(100)), strict=True)
    assert set(states) == set(range(5))
    assert rewards == (0, 1, 0) * 33 + (0,)
    assert (any(terminated), truncated) == (False, (False,) * 99 + (True,))


def test_the_log_is_400_fragments_without_action_2():
    data = offbench.load("toy/ood-v0")
    assert [data.observations.sum(), data.actions.sum(), data.next_observations.sum()] == [851, 206, 796]
    assert (len(data), data.actions.max()) == (400, 1)
    assert (data.terminations.any(), data.truncations.all(), data.timesteps.any()) == (False, True, False)
    np.testing.assert_array_equal(data.rewards, data.actions)
    np.testing.assert_allclose(np.exp(data.log_probs), 0.5)


def test_the_demo_shows_the_divergence_its_cure_and_the_cures_bias(capsys):
    sweep = demo.ood("plots")
    heads, scalar = sweep.by_network["heads"], sweep.by_network["scalar-action"]
    assert [b.unseen for b in heads] == pytest.approx([0.65, -4.17, -4.14, -4.08, -3.94], abs=0.02)
    assert [b.logged for b in heads] == pytest.approx([20.0, 19.58, 18.21, 16.97, 13.40], abs=0.02)
    assert [b.unseen for b in scalar] == pytest.approx([8570] * 4 + [5.66], rel=0.02)
    assert [b.logged for b in scalar] == pytest.approx([6440] * 4 + [13.38], rel=0.02)
    assert [set(b.actions) for b in heads + scalar] == [{1}] * 5 + [{2}] * 4 + [{1}]
    assert (sweep.true_paying, sweep.true_unseen) == pytest.approx((20, 19))
    assert (sweep.rare[0].actions, sweep.rare[-1].actions) == ([1] * 5, [0] * 5)
    assert sweep.gives_up_at == pytest.approx(sweep.gives_up_in_theory, rel=0.25)
    assert f"at alpha {sweep.gives_up_at:.2f}" in capsys.readouterr().out
    assert imread(Path("plots/ood.png")).std() > 0


def test_the_diverging_network_scores_below_random_and_has_no_estimate(evaluate):
    record = evaluate(ROOT / "submissions/dqn-scalar-action", ope="fqe")
    assert record["score"]["normalized"] == pytest.approx(-50)
    assert "never logged" in record["ope"]["fqe"]["unavailable"]
