"""The simulators behind the reference returns."""

import runpy
import statistics

import numpy as np
import pytest

from offbench import registry
from support import ROOT

LEG = [3.92699082, 2.71433605, 2.94053072]
OLD_MASSES = {
    "hopper": [3.53429174, 3.92699082, 2.71433605, 5.08938010],
    "halfcheetah": [6.36031332, 1.53524804, 1.58093995, 1.06919060, 1.42558747, 1.17885117, 0.84986945],
    "walker2d": [3.53429174, *LEG, *LEG],
}


def model_of(robot, **changes):
    return (
        registry.task(f"d4rl-v2/{robot}-medium").simulator.model_copy(update=changes).make(1).unwrapped.model
    )


@pytest.mark.parametrize("robot", OLD_MASSES)
def test_bodies_have_their_old_masses_and_collide_as_before(robot):
    old, present = model_of(robot), model_of(robot, old_capsules=False)
    np.testing.assert_allclose(old.body_mass[1:], OLD_MASSES[robot], atol=1e-8)
    assert not np.allclose(present.body_mass, old.body_mass, rtol=1e-3)
    solid = (old.geom_contype | old.geom_conaffinity) != 0
    for name in ["geom_type", "geom_size", "geom_pos", "geom_friction", "geom_margin"]:
        np.testing.assert_array_equal(getattr(old, name)[solid], getattr(present, name))


def test_the_hopper_has_its_old_inertias():
    transverse = model_of("hopper").body_inertia[1:].max(axis=1)
    np.testing.assert_allclose(transverse, [0.06185011, 0.08426668, 0.06704410, 0.09046373], atol=1e-8)


@pytest.mark.parametrize(
    ("policy", "episodes", "tolerance"), [("halfcheetah_online_3", 8, 0.03), ("hopper_online_10", 30, 0.05)]
)
def test_published_policies_earn_their_published_returns(
    policy, episodes, tolerance, real_data, limit_episodes
):
    limit_episodes(episodes)
    dope = runpy.run_path(str(ROOT / "benchmarks" / "dope.py"))
    returns = dope["episode_returns"](real_data / "dope" / f"{policy}.npz")
    published = dope["published_returns"](real_data / "dope")[policy]
    assert statistics.fmean(returns) == pytest.approx(published, rel=tolerance)


@pytest.mark.parametrize("robot", ["hopper", "walker2d"])
def test_a_random_reference_is_what_its_script_measures(robot):
    task = registry.task(f"mujoco/{robot}/medium-v0")
    returns = runpy.run_path(str(ROOT / "benchmarks" / "random_returns.py"))["random_returns"](task.simulator)
    assert statistics.fmean(returns) == pytest.approx(task.reference_rule.random, abs=0.1)
