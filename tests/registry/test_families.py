"""For each family, a small file of the real layout goes from a host through to a score."""

import json

import h5py
import numpy as np
import pytest

import offbench
from offbench import InputError, datasets, registry
from offbench.harness import rollout
from registry.logs import MIRRORED_U_MAZE, U_MAZE, maze, play, still_agent, stock, write_minari
from support import write_agent

pytestmark = pytest.mark.usefixtures("few_episodes")

KITCHEN = {
    "tasks_to_complete": ["microwave", "kettle", "light switch", "slide cabinet"],
    "remove_task_when_completed": False,
    "terminate_on_tasks_completed": False,
}


def still_returns(name, env=None):
    """What the still agent earns, played here without the harness."""
    task = registry.task(name)
    env = env or task.simulator.make(task.horizon)
    zero = np.zeros(env.action_space.shape, env.action_space.dtype)
    return [
        play(env, s, task.horizon, lambda _: zero)["rewards"].sum()
        for s in rollout.episode_seeds(task, 0, False)
    ]


def publish_hopper(host, level, seeds):
    env = stock("Hopper-v5", 1000)
    act = (lambda _: np.zeros(3, np.float32)) if level == "expert" else None
    episodes = [play(env, seed, 1000, act) for seed in seeds]
    write_minari(host.root / f"mujoco/hopper/{level}-v0", env, episodes)
    return episodes


def test_minari_locomotion_is_scored_against_its_expert_data(host, evaluate):
    medium, expert = publish_hopper(host, "medium", [0, 1, 2]), publish_hopper(host, "expert", [3, 4])
    record = evaluate(still_agent(), "mujoco/hopper/medium-expert-v0")

    data = offbench.load("mujoco/hopper/medium-expert-v0")
    np.testing.assert_array_equal(data.actions, np.concatenate([e["actions"] for e in medium + expert]))
    assert data.terminations.sum() == 5
    assert record["hashes"]["data"] == data.fingerprint()
    returns = still_returns("mujoco/hopper/medium-expert-v0", stock("Hopper-v5", 1000))
    top = np.mean([episode["rewards"].sum() for episode in expert])
    assert record["score"]["returns"] == pytest.approx(returns)
    assert record["reference"] == pytest.approx((17.5, top))
    assert record["score"]["normalized"] == pytest.approx(100 * (np.mean(returns) - 17.5) / (top - 17.5))


def test_without_the_expert_data_a_return_is_raw_and_labelled_so(host, evaluate, capsys):
    publish_hopper(host, "medium", [0])
    record = evaluate(still_agent(), "mujoco/hopper/medium-v0", table=True)
    assert (record["status"], record["score"]["normalized"]) == ("ok", None)
    printed = capsys.readouterr()
    assert "only its raw return" in printed.out
    assert "Could not download mujoco/hopper/expert-v0" in printed.err


@pytest.mark.parametrize("robot", ["hopper", "walker2d"])
def test_d4rl_locomotion(robot, publish_d4rl, evaluate):
    name = f"d4rl-v2/{robot}-medium"
    path = publish_d4rl(name)
    record = evaluate(still_agent(), name)

    data = offbench.load(name)
    with h5py.File(path) as file:
        for key in ["observations", "actions", "rewards", "next_observations"]:
            np.testing.assert_array_equal(getattr(data, key), file[key])
        np.testing.assert_array_equal(data.log_probs, file["infos/action_log_probs"])
        np.testing.assert_array_equal(data.terminations, file["terminals"])
    assert np.flatnonzero(data.truncations).tolist() == [len(data) - 1]
    assert record["data_score"]["return"] == pytest.approx(data.rewards[:-4].sum() / 3, rel=1e-5)
    random, expert = {"hopper": (-20.272305, 3234.3), "walker2d": (1.629008, 4592.3)}[robot]
    expected = 100 * (np.mean(still_returns(name)) - random) / (expert - random)
    assert record["score"]["normalized"] == pytest.approx(expected)


def test_logged_rewards_belong_to_the_actions_of_their_rows(publish_d4rl):
    publish_d4rl()
    task, data = registry.task("d4rl-v2/hopper-medium"), offbench.load("d4rl-v2/hopper-medium")
    start, end = data.episode_starts[1:3]
    actions = iter(data.actions[start:end])
    replayed = play(task.simulator.make(1000), 1, 1000, lambda _: next(actions))
    np.testing.assert_array_equal(data.rewards[start:end], replayed["rewards"].astype(np.float32))


def publish_antmaze(host, rows=U_MAZE):
    """Three episodes of 20 steps. In the first, the ant is put on its goal before step 5, and stays."""
    env = stock("AntMaze_UMaze-v4", 700, maze_map=maze(rows), continuing_task=True, reset_target=False)
    steps = iter(range(60))

    def act(observation):
        if next(steps) == 5:
            env.unwrapped.data.qpos[:2] = observation["desired_goal"]
        return np.zeros(8, np.float32)

    episodes = [play(env, seed, 20, act) | {"infos": {"success": np.zeros(21, bool)}} for seed in range(3)]
    mirrored = stock("AntMaze_UMaze-v4", 700, maze_map=maze(MIRRORED_U_MAZE)).spec.to_json()
    write_minari(
        host.root / "D4RL/antmaze/umaze-v1", env, episodes, eval_env_spec=mirrored, ref_max_score=400
    )
    return episodes


def test_antmaze_episodes_end_at_the_goal(host, evaluate, change_entry):
    episodes = publish_antmaze(host)
    assert episodes[0]["rewards"].tolist() == [0] * 5 + [1] * 15
    change_entry("D4RL/antmaze/umaze-v1", horizon=20)
    record = evaluate(still_agent(), "D4RL/antmaze/umaze-v1")

    data = offbench.load("D4RL/antmaze/umaze-v1")
    assert np.flatnonzero(data.rewards).tolist() == np.flatnonzero(data.terminations).tolist() == [5]
    assert np.flatnonzero(data.truncations).tolist() == [25, 45]
    parts = [episodes[0]["observations"][key][6] for key in ["achieved_goal", "desired_goal", "observation"]]
    np.testing.assert_array_equal(data.next_observations[5], np.concatenate(parts, dtype=np.float32))
    assert record["data_score"]["normalized"] == pytest.approx(100 / 3)
    assert (record["score"]["metric"], record["score"]["normalized"]) == ("success rate", 0)
    report = datasets.show("D4RL/antmaze/umaze-v1", table=False)
    assert report["data"]["goal"] == {"success_rate": 1 / 3, "steps_after_goal": 0}
    assert "Of 60 stored steps, 14 (23.3%) come after it" in report["notes"][0]


def test_the_ant_is_paid_once_and_stops_at_its_goal():
    env = registry.task("D4RL/antmaze/umaze-v1").simulator.make(700)
    env.unwrapped.data.qpos[:2] = env.reset(seed=0)[0]["desired_goal"]
    assert env.step(np.zeros(8))[1:3] == (1, True)


def test_a_dataset_without_an_entry_keeps_its_idling_but_not_its_mirrored_maze(host):
    publish_antmaze(host)
    path = (host.root / "D4RL/antmaze/umaze-v1").rename(host.root / "D4RL/antmaze/recollected-v0")
    report = datasets.show("D4RL/antmaze/recollected-v0", out=None, table=False)
    assert report["data"]["goal"] == {"success_rate": 1 / 3, "steps_after_goal": 14 / 60}
    assert report["simulator"]["kwargs"]["maze_map"] == maze(U_MAZE)
    stored = json.loads(json.loads((path / "data/metadata.json").read_text())["eval_env_spec"])
    assert stored["kwargs"]["maze_map"] == maze(MIRRORED_U_MAZE)


def test_data_from_another_maze_is_refused(host):
    publish_antmaze(host, MIRRORED_U_MAZE)
    with pytest.raises(InputError, match="other walls"):
        offbench.load("D4RL/antmaze/umaze-v1")


def steer(seen):
    return np.clip(10 * (seen["desired_goal"] - seen["achieved_goal"]) - seen["observation"][2:], -1, 1)


@pytest.mark.parametrize(("name", "env_id"), [("open-v2", "Open"), ("open-dense-v2", "OpenDense")])
def test_pointmaze_scores_its_success_rate(name, env_id, host, evaluate):
    name = f"D4RL/pointmaze/{name}"
    env = stock(f"PointMaze_{env_id}-v3", 1_000_000, continuing_task=True, reset_target=True)
    episodes = []
    for seed in range(3):
        walk = play(env, seed, 200, steer)["observations"]
        arrival = np.argmax(np.linalg.norm(walk["achieved_goal"] - walk["desired_goal"], axis=1) <= 0.45)
        episodes.append(play(env, seed, arrival, steer))
    write_minari(host.root / name, env, episodes)

    record = evaluate(
        write_agent(act="o = observations\nreturn 10 * (o[:, 2:4] - o[:, :2]) - o[:, 6:]"), name
    )
    assert record["score"]["normalized"] == record["data_score"]["normalized"] == 100
    assert evaluate(still_agent(), name)["score"]["normalized"] == 0
    if "dense" in name:
        assert min(record["score"]["returns"]) > 100
        assert not offbench.load(name).terminations.any()
    else:
        assert record["score"]["returns"] == [1, 1, 1]
        assert offbench.load(name).terminations.sum() == 3


def test_adroit(host, evaluate):
    env = stock("AdroitHandPen-v1", 200, reward_type="dense")
    write_minari(host.root / "D4RL/pen/human-v2", env, [play(env, 0, 10)])
    score = evaluate(still_agent(), "D4RL/pen/human-v2")["score"]
    assert score["returns"] == pytest.approx(still_returns("D4RL/pen/human-v2", env))
    assert score["normalized"] == pytest.approx(100 * (score["return"] - 137.92955) / 8682.57891)


def test_kitchen_scores_subtasks_and_not_the_return(host, evaluate, change_entry, monkeypatch):
    from gymnasium_robotics.envs.franka_kitchen.franka_env import FrankaRobot

    def reset_with_the_microwave_open(robot, reset=FrankaRobot.reset_model):
        robot.init_qpos[22] = -0.75
        return reset(robot)

    monkeypatch.setattr(FrankaRobot, "reset_model", reset_with_the_microwave_open)
    env = stock("FrankaKitchen-v1", 280, **KITCHEN)
    write_minari(host.root / "D4RL/kitchen/complete-v2", env, [play(env, 0, 6)])
    change_entry("D4RL/kitchen/complete-v2", horizon=8)
    record = evaluate(still_agent(), "D4RL/kitchen/complete-v2")
    assert record["data_score"] == {"return": 6, "normalized": 25}
    score = record["score"]
    assert (score["returns"], score["outcomes"], score["normalized"]) == ([8] * 3, [1] * 3, 25)
    assert "The score is the subtasks completed" in offbench.leaderboard("out", "board")


def test_the_real_door_data(door):
    report = datasets.show(door, table=False)
    data = report["data"]
    assert (data["steps"], data["episodes"], data["ends"]["terminated"]) == (6729, 25, 0)
    assert 25 * data["uncut_return"] == pytest.approx(20_070.33, abs=0.01)
    assert round(data["returns"]["mean"]) == 174
    assert "longer than the horizon of 200 steps: 25, the longest with 300" in report["notes"][0]
