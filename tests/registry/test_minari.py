"""Reading Minari datasets, and the cache of converted data."""

import mmap
from pathlib import Path

import gymnasium
import h5py
import numpy as np
import pytest
from gymnasium import spaces

import offbench
from offbench import InputError, registry
from offbench.data import minari
from registry.logs import edit_metadata, play, write_cartpole, write_flat, write_minari

NAME = "mine/log-v0"


@pytest.fixture
def folder(minari_root):
    return write_cartpole(minari_root / NAME)


def replace_array(folder, name, change):
    with h5py.File(folder / "data" / "main_data.hdf5", "a") as file:
        values = change(file[name][()])
        del file[name]
        file[name] = values


def test_episodes_keep_their_order_their_ends_and_their_final_observations(minari_root):
    env = gymnasium.make("CartPole-v1")
    episodes = [play(env, seed, 500 if seed % 2 else 3) for seed in range(12)]
    for number, episode in enumerate(episodes):
        # Some writers give the reset a row of infos too.
        episode["infos"] = {"log_prob": -np.arange(-(number % 2), len(episode["rewards"]), dtype=float)}
    write_minari(minari_root / NAME, env, episodes)
    data = offbench.load(NAME)
    ends = data.terminations | data.truncations
    assert data.terminations[ends].tolist() == [False, True] * 6
    np.testing.assert_array_equal(data.next_observations[ends], [e["observations"][-1] for e in episodes])
    np.testing.assert_array_equal(data.log_probs, -data.timesteps)


@pytest.mark.parametrize("side", [2, 32], ids=["numbers", "jpeg"])
def test_nested_observations_are_flattened(side, minari_root):
    env = gymnasium.make("CartPole-v1")
    picture = spaces.Box(0, 255, (side, side), np.uint8)
    env.observation_space = spaces.Tuple([spaces.Discrete(9), spaces.Dict(picture=picture)])
    observations = np.array([5, 6, 7]), {"picture": np.full((3, side, side), 128, np.uint8)}
    write_minari(minari_root / NAME, env, [play(env.unwrapped, 0, 2) | {"observations": observations}])
    assert offbench.load(NAME).next_observations.tolist() == [[n] + [128] * side**2 for n in (6, 7)]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("observations", lambda values: values[:-1], r"Episode 1 has (\d+) observations for \1 actions"),
        ("rewards", lambda values: values * np.nan, "Episode 1 has NaN"),
        ("actions", lambda values: values + 2, "Episode 1 has actions outside"),
        ("terminations", np.ones_like, "Episode 1 terminates at step 0"),
    ],
)
def test_a_faulty_episode_is_named(name, change, message, folder):
    replace_array(folder, f"episode_1/{name}", change)
    with pytest.raises(InputError, match=f"{message}.*{folder}"):
        offbench.load(NAME)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"total_episodes": 2}, "3 episodes, and its metadata says 2"),
        ({"total_steps": 10**13}, "limit is half of this machine's memory"),
        ({"observation_space": None}, "no observation_space"),
        ({"action_space": "{"}, "damaged"),
        ({"env_spec": "[1]"}, "damaged"),
        ({"data_format": "other"}, "damaged"),
    ],
)
def test_faulty_metadata_is_refused(changes, message, folder):
    edit_metadata(folder, **changes)
    with pytest.raises(InputError, match=message):
        offbench.load(NAME)


@pytest.mark.parametrize("name", ["metadata.json", "main_data.hdf5"])
def test_a_file_that_is_damaged_later_is_noticed(name, folder):
    offbench.load(NAME)
    path = folder / "data" / name
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=f"damaged.*{folder}"):
        offbench.load(NAME)


def test_one_reward_or_the_time_limit_changes_the_hash(folder):
    hashes = [registry.fetch(registry.task(NAME)).fingerprint]
    replace_array(folder, "episode_2/rewards", lambda values: np.append(values[:-1], 2))
    hashes.append(registry.fetch(registry.task(NAME)).fingerprint)
    edit_metadata(folder, spec={"max_episode_steps": 5})
    cached = registry.fetch(registry.task(NAME))
    assert len({*hashes, cached.fingerprint}) == 3
    assert "longer than the horizon of 5 steps: 3" in cached.notes()[0]


def test_other_data_under_a_pinned_name_is_refused(minari_root):
    write_cartpole(minari_root / "D4RL/door/human-v2")
    with pytest.raises(
        InputError, match=r"not the data that the registry pins.*Remove it to download it again"
    ):
        offbench.load("D4RL/door/human-v2")


def test_data_is_converted_once_and_again_if_its_cache_is_damaged(folder, monkeypatch):
    cached = registry.fetch(registry.task(NAME))
    with monkeypatch.context() as patch:
        patch.delattr(minari, "Log")
        assert offbench.load(NAME).fingerprint() == cached.fingerprint
    (cached.folder / "actions.npy").unlink()
    assert offbench.load(NAME).fingerprint() == cached.fingerprint


def test_what_an_agent_can_read_names_no_source_or_simulator(folder):
    edit_metadata(folder, spec={"max_episode_steps": 5})
    cached = registry.fetch(registry.task(NAME))
    readable = b"".join(path.name.encode() + path.read_bytes() for path in cached.folder.iterdir())
    assert [
        word for word in [b"CartPole", b"gymnasium", b"mine/", bytes(folder.parent)] if word in readable
    ] == []


def test_a_million_steps_are_mapped_not_copied(benchmark):
    rows = np.arange(1_000_000)
    vectors = {"observations": np.zeros((len(rows), 17), "f4"), "actions": np.zeros((len(rows), 6), "f4")}
    write_flat(Path("big.h5"), **vectors, rewards=rows, terminals=rows % 1000 == 999)
    offbench.load("big.h5")
    data = benchmark(offbench.load, "big.h5")
    assert len(data) == len(rows)
    for array in data.arrays().values():
        assert isinstance(array.base.base, mmap.mmap)
        assert not array.flags.writeable
