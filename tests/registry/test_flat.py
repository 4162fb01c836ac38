"""Flat HDF5 logs."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st

import offbench
from offbench import InputError, registry
from offbench.data import flat
from registry.logs import write_flat

pytestmark = pytest.mark.filterwarnings("ignore::offbench.data.reading.DataNote")


def arrays(shapes=((3, True), (3, False)), **changes):
    """An observation is its episode and step. Only a terminal step pays."""
    rows = [
        (number, step, step == n - 1, ends) for number, (n, ends) in enumerate(shapes) for step in range(n)
    ]
    number, step, last, terminates = np.array(rows).T
    return {
        "observations": np.stack([number, step], axis=1).astype(np.float32),
        "next_observations": np.stack([number, step + 1], axis=1).astype(np.float32),
        "actions": step[:, None].astype(np.float32),
        "rewards": (last & terminates).astype(np.float32),
        "terminals": (last & terminates).astype(bool),
        "timeouts": (last & ~terminates).astype(bool),
    } | changes


def load(**changes):
    cached = registry.fetch(registry.task(write_flat(Path("log.h5"), **arrays(**changes))))
    return cached.load(), " ".join(cached.notes())


SHAPES = st.lists(st.tuples(st.integers(1, 4), st.booleans()), min_size=1, max_size=6)


@given(SHAPES, st.booleans())
def test_no_step_crosses_episodes_and_only_final_observations_are_dropped(shapes, has_successors):
    shapes = [(2, True), *shapes]
    stored = arrays(shapes) if has_successors else arrays(shapes, next_observations=None)
    data = flat.read(write_flat(Path("log.h5"), **stored))
    lengths = [n if has_successors or terminates else n - 1 for n, terminates in shapes]
    assert data.observations.tolist() == [[e, t] for e, n in enumerate(lengths) for t in range(n)]
    assert data.timesteps.tolist() == data.actions[:, 0].tolist() == data.observations[:, 1].tolist()
    known = has_successors | ~data.terminations
    assert (data.next_observations == data.observations + np.outer(known, [0, 1])).all()
    assert data.rewards.sum() == stored["rewards"].sum() == data.terminations.sum()
    assert np.flatnonzero(data.terminations ^ data.truncations).tolist() == sorted(
        set(np.cumsum(lengths) - 1)
    )


def test_dropped_rows_are_counted_with_their_rewards():
    _, notes = load(next_observations=None, rewards=np.arange(6.0))
    assert "Of 6 rows, 5 are steps. The other 1 only give" in notes
    assert "their rewards, 5 in all" in notes


def test_two_logs_joined_in_the_middle_of_an_episode_are_told_apart():
    data, notes = load(shapes=[(3, False), (4, False)], timeouts=np.zeros(7, bool))
    assert np.flatnonzero(data.truncations).tolist() == [2, 6]
    assert "without a flag" in notes


def test_rows_that_do_not_follow_each_other_are_kept_and_reported():
    successors = -np.ones((6, 2), np.float32)
    data, notes = load(next_observations=successors)
    np.testing.assert_array_equal(data.next_observations, successors)
    assert data.episode_starts.tolist() == [0, 3]
    assert "shuffled" in notes


def test_columns_of_one_value_and_both_flags_at_once():
    column = np.array([[0], [0], [1], [0], [0], [0]], np.float32)
    data, _ = load(rewards=column, terminals=column, timeouts=column, **{"infos/action_log_probs": -column})
    assert (
        data.rewards.tolist()
        == data.terminations.tolist()
        == (-data.log_probs).tolist()
        == [0, 0, 1, 0, 0, 0]
    )
    assert np.flatnonzero(data.truncations).tolist() == [5]


@pytest.mark.parametrize(
    ("changes", "space", "guessed"),
    [
        ({}, Box(0, 2, (1,)), True),
        ({"actions": np.arange(6)}, Discrete(6), True),
        ({"actions": np.arange(6) - 1}, Discrete(6, start=-1), True),
        ({"actions": np.arange(6), "discrete_action": False}, Box(0, 5, (1,)), True),
        ({"discrete_action": True}, Discrete(3), False),
    ],
)
def test_whole_numbers_are_discrete_only_if_stored_or_declared_so(changes, space, guessed):
    data, notes = load(**changes)
    assert (data.action_space, "actions are" in notes) == (space, guessed)
    assert all(action in space for action in data.actions)


def test_integer_observations_are_states():
    data, _ = load(observations=np.arange(6), next_observations=np.arange(6) + 1)
    assert (data.observation_space, data.next_observations.tolist()) == (Discrete(7), [1, 2, 3, 4, 5, 6])


def test_a_log_without_any_reward_draws_a_warning(capsys):
    load(rewards=np.zeros(6))
    assert "Every reward is zero" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": None}, "no rewards"),
        ({"terminals": None, "timeouts": None}, "no terminals"),
        ({"rewards": np.zeros(5)}, "5 rewards for 6 actions"),
        ({"rewards": np.zeros((6, 2))}, "rewards have 2 values in each row"),
        ({"rewards": 1.0}, "rewards are not an array of numbers"),
        ({"actions": [b"left"] * 6}, "actions are not an array of numbers"),
        ({"observations": None, "observations/position": np.zeros(6)}, "observations are not an array"),
        ({"rewards": [0, 0, 0, np.nan, 0, 0]}, "NaN or infinity in its rewards, at row 3"),
        ({"rewards": [0, 1e300, 0, 0, 0, 0]}, "infinity in its rewards, at row 1"),
        ({"terminals": [0, 0.5, 0, 0, 0, 0]}, "terminals must be 0 or 1, and row 1"),
        ({"next_observations": np.zeros((6, 3))}, "differ in shape"),
        ({"actions": np.arange(6) * 10**9}, "limit for discrete ones is 10,000"),
        ({"actions": np.full(6, 0.5), "discrete_action": True}, "declared discrete"),
        ({"shapes": [(1, False)], "next_observations": None}, "None of its rows has a successor"),
        (dict.fromkeys(arrays(), np.zeros(0)), "no rows"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(changes, message):
    with pytest.raises(InputError, match=f"{message}.*log.h5"):
        load(**changes)


def test_a_file_too_large_for_memory_is_refused_unread():
    with h5py.File(write_flat(Path("log.h5"), **arrays(observations=None)), "a") as file:
        file.create_dataset("observations", (10**12, 2), "f4", chunks=(1024, 2))
    with pytest.raises(InputError, match="limit is half of this machine's memory"):
        offbench.load("log.h5")


def test_other_files_are_refused():
    path = write_flat(Path("log.h5"), **arrays())
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(InputError, match="damaged"):
        offbench.load(path)
    path.write_text("obs,action")
    for wrong in [path, "."]:
        with pytest.raises(InputError, match="not a log that offbench reads"):
            offbench.load(wrong)


def test_d3rlpy_2_keeps_its_episodes_in_numeric_order():
    stored = {"num_episodes": 11, "version": "2.1"}
    for number in range(11):
        episode = arrays([(3, False)], rewards=np.full((3, 1), number, np.float32))
        stored |= {f"{name}_{number}": episode[name] for name in ["observations", "actions", "rewards"]}
        stored[f"terminated_{number}"] = number == 10
    data = offbench.load(write_flat(Path("log.h5"), **stored))
    assert data.episode_returns().tolist() == [*range(0, 20, 2), 30]
    assert np.flatnonzero(data.terminations).tolist() == [22]


def test_the_real_cartpole_log_counts_each_fall_once(real_data):
    data = offbench.load(real_data / "d3rlpy" / "cartpole_v1.1.0.h5")
    assert (len(data), len(data.episode_starts), data.terminations.sum()) == (99_866 - 1582, 1582, 1448)
    assert data.action_space == Discrete(2)
    # CartPole moves by Euler steps of 0.02 s, which no pair of rows from two episodes would fit.
    moved = data.observations[:, ::2] + 0.02 * data.observations[:, 1::2]
    np.testing.assert_allclose(data.next_observations[:, ::2], moved, atol=1e-6)


def test_the_real_pendulum_log_has_only_time_limits(real_data):
    data = offbench.load(real_data / "d3rlpy" / "pendulum_v1.1.0.h5")
    assert (len(data), data.truncations.sum(), data.terminations.sum()) == (99_000, 500, 0)
    cosine, sine, speed = data.observations.T
    torque = data.actions[:, 0]
    cost = np.arctan2(sine, cosine) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
    np.testing.assert_allclose(data.rewards, -cost, atol=1e-4)
    np.testing.assert_allclose(
        data.next_observations[:, 2], (speed + 0.75 * sine + 0.15 * torque).clip(-8, 8), atol=1e-4
    )
