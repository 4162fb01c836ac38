from dataclasses import replace

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from hypothesis import given
from hypothesis import strategies as st

from offbench.data import Data, DataError, Episode, store
from offbench.data.spaces import flat_space, flatten
from support import random_log

LINE = spaces.Box(-np.inf, np.inf, (1,))


def episode(number, length, terminated=False):
    return Episode(
        100.0 * number + np.arange(length + 1)[:, None], np.zeros(length, int), np.ones(length), terminated
    )


@given(st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1, max_size=6))
def test_no_transition_crosses_episodes_and_none_is_lost(shapes):
    data = Data.from_episodes(
        [episode(n, *shape) for n, shape in enumerate(shapes)], LINE, spaces.Discrete(1), 4
    )
    lengths, terminated = np.array(shapes).T
    ends = np.cumsum(lengths) - 1
    np.testing.assert_array_equal(data.next_observations, data.observations + 1)
    np.testing.assert_array_equal(data.timesteps, data.observations[:, 0] % 100)
    np.testing.assert_array_equal(np.flatnonzero(data.terminations), ends[terminated == 1])
    np.testing.assert_array_equal(np.flatnonzero(data.truncations), ends[terminated == 0])
    np.testing.assert_array_equal(data.episode_returns(), np.minimum(lengths, 4))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observations": np.zeros((3, 1))}, "Episode 1 has 3 observations for 3 actions; it needs 4"),
        ({"rewards": np.array([0, np.nan, 0])}, "Episode 1 has NaN or infinity in its rewards, at step 1"),
        ({"actions": np.array([0, 0, 1])}, r"Episode 1 has actions outside Discrete\(1\), at step 2"),
    ],
)
def test_a_faulty_episode_is_named(change, message):
    with pytest.raises(DataError, match=message):
        Data.from_episodes([episode(0, 2), episode(1, 3)._replace(**change)], LINE, spaces.Discrete(1), 4)


def test_a_dict_flattens_the_same_whatever_the_order_of_its_keys():
    members = [
        ("b", spaces.Box(0, 1, (2, 2))),
        ("a", spaces.Dict(c=spaces.Discrete(3), d=spaces.MultiBinary(2))),
    ]
    one, other = spaces.Dict(members, seed=0), spaces.Dict(members[::-1])
    batch = batch_space(one, 5).sample()
    np.testing.assert_array_equal(flatten(one, batch), flatten(other, batch))
    assert all(row in flat_space(other) for row in flatten(one, batch))


def test_stored_data_comes_back_whole_and_any_change_shows_in_the_fingerprint(tmp_path):
    data = random_log(discrete=False)
    store.save(data, tmp_path / "data")
    loaded = store.load(tmp_path / "data")
    assert loaded.fingerprint() == data.fingerprint()
    assert not any(array.flags.writeable for array in loaded.arrays().values())
    changed = [replace(data, horizon=1), replace(data, rewards=np.r_[np.float32(9), data.rewards[1:]])]
    assert len({log.fingerprint() for log in [data, *changed]}) == 3
