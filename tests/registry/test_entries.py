"""Every entry's simulator, against what the datasets' documentation says."""

import csv
import tempfile
from pathlib import Path

import numpy as np
import pytest

from offbench import InputError, registry
from offbench.data.spaces import flat_space, flatten
from offbench.registry import download
from registry.logs import LARGE_MAZE, MEDIUM_MAZE, U_MAZE, maze, play, stack, stock

ROBOTS = {"hopper": ("Hopper", 11, 3), "halfcheetah": ("HalfCheetah", 17, 6), "walker2d": ("Walker2d", 17, 6)}
HANDS = {"door": (39, 28), "hammer": (46, 26), "pen": (45, 24), "relocate": (39, 30)}
POINT_MAZES = {
    "open": ("Open", 300),
    "umaze": ("UMaze", 300),
    "medium": ("Medium", 600),
    "large": ("Large", 800),
}

# The Gymnasium id, the numbers of observations and actions, and the horizon.
DOCUMENTED = {
    **{
        f"mujoco/{robot}/{level}-v0": (f"{name}-v5", *sizes, 1000)
        for robot, (name, *sizes) in (ROBOTS | {"ant": ("Ant", 105, 8)}).items()
        for level in ["simple", "medium", "expert", "medium-expert"]
    },
    **{
        f"d4rl-v2/{robot}-{level}": (f"{name}-v4", *sizes, 1000)
        for robot, (name, *sizes) in ROBOTS.items()
        for level in ["random", "medium", "medium-replay", "medium-expert", "expert"]
    },
    **{
        f"D4RL/{hand}/{level}-v2": (f"AdroitHand{hand.title()}-v1", *sizes, 200)
        for hand, sizes in HANDS.items()
        for level in ["human", "cloned", "expert"]
    },
    **{
        f"D4RL/pointmaze/{size}{suffix}-v2": (f"PointMaze_{name}{reward}-v3", 8, 2, horizon)
        for size, (name, horizon) in POINT_MAZES.items()
        for suffix, reward in [("", ""), ("-dense", "Dense")]
    },
    "D4RL/antmaze/umaze-v1": ("AntMaze_UMaze-v4", 31, 8, 700),
    "D4RL/antmaze/umaze-diverse-v1": ("AntMaze_UMaze-v4", 31, 8, 700),
    "D4RL/antmaze/medium-play-v1": ("AntMaze_Medium-v4", 31, 8, 1000),
    "D4RL/antmaze/medium-diverse-v1": ("AntMaze_Medium_Diverse_GR-v4", 31, 8, 1000),
    "D4RL/antmaze/large-play-v1": ("AntMaze_Large-v4", 31, 8, 1000),
    "D4RL/antmaze/large-diverse-v1": ("AntMaze_Large_Diverse_GR-v4", 31, 8, 1000),
    "D4RL/kitchen/complete-v2": ("offbench/FrankaKitchen-v1", 59 + 2 * 11, 9, 280),
    "D4RL/kitchen/partial-v2": ("offbench/FrankaKitchen-v1", 59 + 2 * 11, 9, 450),
    "D4RL/kitchen/mixed-v2": ("offbench/FrankaKitchen-v1", 59 + 2 * 12, 9, 450),
}


def test_every_downloaded_task_is_documented_here():
    assert {t.id for t in registry.tasks().values() if t.source.kind in ("minari", "d4rl")} == set(DOCUMENTED)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_simulator_builds_steps_and_has_the_documented_spaces(name, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    task = registry.task(name)
    with task.simulator.make(task.horizon) as env:
        observations = flatten(env.observation_space, play(env, 0, 2)["observations"])
        found = env.spec.id, observations.shape[1], *env.action_space.shape, env.spec.max_episode_steps
        assert found == DOCUMENTED[name]
        assert observations[-1] in flat_space(env.observation_space)
        assert set(env.action_space.low) | set(env.action_space.high) == {-1, 1}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("task", registry.tasks().values(), ids=lambda task: task.id)
def test_every_entry_has_sourced_references(task):
    if rule := task.reference_rule:
        assert registry.task(rule.expert_data).simulator == task.simulator
        assert rule.source
    else:
        assert task.reference.source
        assert [task.normalize(task.reference.random), task.normalize(task.reference.expert)] == [0, 100]


def test_suites():
    prefixes = {
        "minari-locomotion": "mujoco/",
        "minari-antmaze": "D4RL/antmaze/",
        "d4rl-v2-locomotion": "d4rl-v2/",
    }
    for suite, prefix in prefixes.items():
        assert {t.id for t in registry.resolve([suite])} == {n for n in DOCUMENTED if n.startswith(prefix)}
    assert [task.id for task in registry.resolve(["toy", "toy/ood-v0"])] == ["toy/ood-v0"]


@pytest.mark.parametrize("name", [name for name in DOCUMENTED if "maze" in name])
def test_a_maze_has_the_walls_of_its_data_and_the_documented_goal(name):
    task = registry.task(name)
    cells = np.array(task.simulator.kwargs["maze_map"], dtype=object)
    # The datasets were collected on the walls that the environment has by default.
    collected_in = np.array(stock(task.simulator.id, 1).unwrapped.maze.maze_map, dtype=object)
    assert np.array_equal(cells == 1, collected_in == 1)
    size = name.split("/")[2].split("-")[0]
    goal = {"open": [2, 3], "umaze": [1, 1], "medium": [6, 6], "large": [7, 9]}[size]
    assert np.argwhere(cells == "g").tolist() == [goal]
    if task.family == "antmaze":
        assert cells.tolist() == maze({"umaze": U_MAZE, "medium": MEDIUM_MAZE, "large": LARGE_MAZE}[size])
    else:
        assert "r" not in cells


@pytest.mark.parametrize("name", ["D4RL/kitchen/complete-v2", "D4RL/kitchen/mixed-v2"])
def test_each_subtask_is_counted_when_the_kitchen_pays_for_it(name):
    from gymnasium_robotics.envs.franka_kitchen.kitchen_env import OBS_ELEMENT_INDICES

    task = registry.task(name)
    env = task.simulator.make(task.horizon)
    env.reset(seed=0)
    kitchen = env.unwrapped
    for done, subtask in enumerate(sorted(kitchen.goal), 1):
        kitchen.data.qpos[OBS_ELEMENT_INDICES[subtask]] = kitchen.goal[subtask]
        observation, reward, terminated, _, _ = env.step(np.zeros(9))
        [reached] = task.goals.reached(flatten(env.observation_space, stack([observation])))
        assert (reached.tolist(), reward, terminated) == ([i < done for i in range(4)], done, False)


def test_kitchens_that_share_a_model_move_as_the_stock_one_does():
    task = registry.task("D4RL/kitchen/complete-v2")
    one, other = task.simulator.make(280), task.simulator.make(280)
    assert one.unwrapped.model is other.unwrapped.model
    expected = play(stock("FrankaKitchen-v1", 280, **task.simulator.kwargs), 1, 10)["observations"]

    def disturb(observation):
        other.step(np.ones(9))
        return one.action_space.sample()

    other.reset(seed=2)
    np.testing.assert_array_equal(
        play(one, 1, 10, disturb)["observations"]["observation"], expected["observation"]
    )


def test_d4rl_pins_are_the_published_ones(real_data):
    table = real_data.parent / "reference" / "d4rl_v2_checksums.tsv"
    if not table.is_file():
        pytest.skip("needs the table of D4RL's checksums")
    rows = {row["dataset"]: row for row in csv.DictReader(table.read_text().splitlines(), delimiter="\t")}
    for task in registry.resolve(["d4rl-v2-locomotion"]):
        row, source = rows[f"{Path(task.id).name}-v2"], task.source
        found = f"{download.D4RL_HOST}/{source.file}", str(source.bytes), source.sha256
        assert found == (row["url"], row["bytes"], row["sha256"])


@pytest.mark.parametrize(
    ("typo", "message"),
    [
        ("D4RL/door/humn-v2", r"Did you mean D4RL/door/human-v2\?.*minari download"),
        ("d4rl/door/human-v2", r"Did you mean D4RL/door/human-v2\?"),
        ("mujoco/hopper/medium-v1", r"Did you mean mujoco/hopper/medium-v0\?"),
        ("d4rl-v2/hopper-medium-v2", "Did you mean d4rl-v2/hopper-medium"),
        ("hopper-medium-v2", "Did you mean .*d4rl-v2/hopper-medium"),
        ("toy/other-v7", "no task or suite"),
        ("../outside-v0", "no (task|file)"),
        ("/outside/all-v0", "no task or suite"),
        ("missing.hdf5", "no file 'missing.hdf5'"),
        ("a/" * 3000 + "b-v0", "no task or suite"),
        ("nul\0-v0", "no task or suite"),
        ("", "The suites are"),
        ("minari-antmaze", "is a suite"),
        (7, "an id, a path or a DataFrame"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_wrong_name_is_refused_without_asking_a_host(typo, message, host):
    with pytest.raises(InputError, match=message):
        registry.task(typo)
    assert host.requests == []
