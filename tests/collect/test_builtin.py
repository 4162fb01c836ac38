import hashlib
import os
import subprocess
import sys
from functools import cache, partial

import h5py
import minari
import numpy as np
import pytest

from offbench import registry
from offbench.collect import generate, recording
from offbench.collect.behaviours import WEIGHTS, collection_env, load_behaviour
from offbench.collect.mazes import marked_cell
from offbench.collect.measure import replays
from offbench.collect.retrain import STAGES, training_runs
from offbench.collect.rollout import Simulators
from offbench.errors import InputError

TASKS = {task.id.removeprefix("offbench/").removesuffix("-v0"): task for task in registry.suites()["builtin"]}
EXPERT_MARKS = {"hopper": 2500, "halfcheetah": 5000, "walker2d": 3500}
MAZES = ["pointmaze-medium", "antmaze-umaze", "antmaze-medium"]


@cache
def play(name, steps):
    """Episodes of the task's first behaviour policy, without the cost of a worker or a file."""
    task = TASKS[name]
    with collection_env(task) as env, Simulators(partial(collection_env, task)) as simulators:
        policy = load_behaviour(task.source.policies[0], env)
        return simulators.roll_out(policy, steps, np.random.default_rng(0))


def test_the_suites_hold_their_tasks():
    levels = ["random", "medium", "mixed", "medium-expert", "expert"]
    locomotion = {f"{robot}-{level}" for robot in EXPERT_MARKS for level in levels}
    assert TASKS.keys() == {*locomotion, *MAZES, "cartpole-medium", "sepsis"}
    core = ["hopper-medium", "halfcheetah-medium", "walker2d-mixed", "pointmaze-medium", "antmaze-umaze"]
    assert registry.suites()["core"] == [TASKS[name] for name in core]
    assert all(TASKS[name].source.steps == 1_000_000 for name in locomotion)
    assert all(task.source.means.keys() == {"return", "length", "log_prob"} for task in TASKS.values())


def test_the_weights_are_small_accounted_for_and_unchanged():
    paths = sorted(WEIGHTS.glob("*.npz"))
    assert sum(path.stat().st_size for path in paths) < 5e6
    levels = {"expert": ["expert"], "medium": ["medium"], "stages": [f"stage{i}" for i in range(STAGES)]}
    runs = training_runs().items()
    trained = {f"{name}-{level}" for name, run in runs for kind in run.export for level in levels[kind]}
    used = {name for task in TASKS.values() for name in task.source.policies} - {"uniform", "clinicians"}
    assert {path.stem for path in paths} == trained == used
    # Other weights make other datasets, which need new ids.
    assert (
        hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16] == "ee7296d356d55bc8"
    )


@pytest.mark.parametrize("robot", EXPERT_MARKS)
def test_experts_run_and_medium_policies_are_a_third_to_a_half_as_good(robot):
    reference = TASKS[f"{robot}-expert"].reference
    assert reference.expert > EXPERT_MARKS[robot]
    assert play(f"{robot}-expert", 8000).returns.mean() == pytest.approx(reference.expert, rel=0.15)
    low, high = TASKS[f"{robot}-medium"].source.means["return"]
    assert reference.expert / 3 < (low + high) / 2 < reference.expert / 2
    assert play(f"{robot}-medium", 12_000).returns.mean() == pytest.approx((low + high) / 2, rel=0.25)


@pytest.mark.parametrize("name", ["walker2d-mixed", "hopper-random", "pointmaze-medium", "antmaze-umaze"])
def test_the_evaluation_simulator_repeats_the_logged_episodes(name, tmp_path):
    task = TASKS[name]
    generate(task.id, tmp_path, workers=1, steps=1200)
    dataset = minari.MinariDataset(tmp_path / "data")
    assert dataset.id == task.id
    assert 1200 <= dataset.total_steps < 1200 + task.horizon
    with task.simulator.make(task.horizon) as env:
        assert dataset.observation_space == env.observation_space
        for episode, replay in zip(dataset.iterate_episodes(), replays(dataset, env), strict=True):
            first = env.reset(seed=replay.seed, options=replay.options)[0]
            observations, rewards, terminations, _, _ = zip(*map(env.step, replay.actions), strict=True)
            observations = [first, *observations]
            if isinstance(first, dict):
                observations = {key: np.array([row[key] for row in observations]) for key in first}
            np.testing.assert_equal(episode.observations, observations)
            assert episode.rewards.tolist() == list(rewards)
            assert episode.terminations.tolist() == list(terminations)
            assert np.flatnonzero(episode.terminations | episode.truncations).tolist() == [len(episode) - 1]
            assert episode.infos["log_prob"].shape == (len(episode),)


@pytest.mark.parametrize("name", ["hopper-medium", "pointmaze-medium"])
def test_the_files_do_not_depend_on_the_number_of_workers(name, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "SHARD_STEPS", 1200)
    for workers in (1, 2):
        generate(TASKS[name].id, tmp_path / str(workers), workers=workers, steps=4800)
    for file in ("main_data.hdf5", "metadata.json"):
        assert (tmp_path / "1/data" / file).read_bytes() == (tmp_path / "2/data" / file).read_bytes()


def test_a_script_needs_no_main_guard_and_no_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    (tmp_path / "script.py").write_text(
        "import pathlib, offbench.collect\n"
        "print('started')\n"
        "offbench.collect.generate('offbench/cartpole-medium-v0', pathlib.Path('out'), steps=500)\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    run = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True)
    assert (run.returncode, run.stdout.split(), run.stderr) == (0, [b"started"], b"")
    assert minari.MinariDataset(tmp_path / "out" / "data").total_steps >= 500


@pytest.mark.parametrize(("name", "steps"), [("pointmaze-medium", 50_000), ("antmaze-medium", 25_000)])
def test_no_episode_joins_start_and_goal_but_their_pieces_do(name, steps):
    with collection_env(TASKS[name]) as env:
        start, goal = (marked_cell(env.maze.maze_map, mark) for mark in "rg")
    routes = env.goal_routes + env.other_routes
    assert not any(start in route and goal in route for route in routes)
    from_start = {cell for route in routes if route[0] == start for cell in route}
    assert from_start & {cell for route in env.goal_routes for cell in route}

    episodes = play(name, steps)
    cells = [tuple(env.maze.cell_xy_to_rowcol(xy)) for xy in episodes.observations["achieved_goal"]]
    ends = episodes.lengths.cumsum()
    visits = [set(cells[end - length : end]) for end, length in zip(ends, episodes.lengths, strict=True)]
    assert any(start in visited for visited in visits)
    assert any(goal in visited for visited in visits)
    assert not any({start, goal} <= visited for visited in visits)

    # A reward ends its episode, and is paid at the evaluation's goal.
    assert np.array_equal(episodes.rewards, episodes.terminations)
    finals = episodes.final_observations["achieved_goal"][episodes.returns == 1]
    assert {tuple(env.maze.cell_xy_to_rowcol(xy)) for xy in episodes.observations["desired_goal"]} == {goal}
    assert np.abs(finals - env.maze.cell_rowcol_to_xy(goal)).max() < 0.25 * env.maze.maze_size_scaling + 0.45
    assert episodes.returns.mean() == pytest.approx(env.plan.goal_share, abs=0.15)


def test_sepsis_logs_the_clinicians_whose_exact_value_is_known():
    pytest.importorskip("icu_sepsis")
    env = collection_env(TASKS["sepsis"]).unwrapped
    policy, moves, rewards = env.expert_policy[:713], env.dynamics["tx_mat"], env.dynamics["r_mat"]
    assert moves is collection_env(TASKS["sepsis"]).unwrapped.dynamics["tx_mat"]
    chain = np.einsum("sa,sat->st", policy, moves[:713, :, :713])
    paid = np.einsum("sa,sat,sat->s", policy, moves[:713], rewards[:713])
    value = env.dynamics["d_0"][:713] @ np.linalg.solve(np.eye(713) - chain, paid)
    assert value == pytest.approx(0.781845, abs=1e-6)

    episodes = play("sepsis", 20_000)
    assert episodes.returns.mean() == pytest.approx(value, abs=0.03)
    np.testing.assert_allclose(np.exp(episodes.log_probs), policy[episodes.observations, episodes.actions])


def test_first_use_generates_the_data_and_checks_its_statistics(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    task = TASKS["cartpole-medium"]
    data = registry.load(task.id)
    assert len(data) == minari.load_dataset(task.id).total_steps
    with collection_env(task) as env:
        policy = load_behaviour("cartpole-medium", env)
    np.testing.assert_allclose(data.log_probs, policy.log_prob(data.observations, data.actions), atol=1e-5)

    with h5py.File(tmp_path / "minari" / task.id / "data" / "main_data.hdf5", "a") as file:
        file["episode_0/rewards"][0] = 1e6
    with pytest.raises(InputError, match=r"mean return is .* outside the pinned .* Remove"):
        registry.load(task.id)


@pytest.mark.parametrize(
    ("task_id", "options", "message"),
    [
        ("toy/ood-v0", {}, "not a built-in dataset"),
        ("offbench/hoper-medium-v0", {}, "Did you mean offbench/hopper-medium-v0"),
        ("offbench/hopper-medium-v0", {"workers": 0}, "workers must be at least 1"),
        ("offbench/hopper-mixed-v0", {"steps": 9}, "a step for each policy"),
    ],
)
def test_bad_calls_are_refused(task_id, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        generate(task_id, tmp_path, **options)
