from functools import partial

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium import spaces
from typer.testing import CliRunner

from offbench.cli import app
from offbench.collect import collect, record, recording, settings_for
from offbench.collect.learner import Learner
from offbench.collect.workers import Shard, roll_out_shards
from offbench.errors import InputError

HORIZON = 7


class Counter(gym.Env):
    """Observes its episode's tag, the step and the last action, in arrays that it keeps overwriting."""

    observation_space = spaces.Dict(
        tag=spaces.Box(0, 1, (1,), np.float64),
        last=spaces.Tuple([spaces.Discrete(HORIZON + 1), spaces.Box(-2, 2, (1,))]),
    )
    action_space = spaces.Box(-2, 2, (1,))

    def __init__(self):
        self.tag, self.action = np.zeros(1), np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.tag[:], self.action[:], self.time = self.np_random.random(), 0, 0
        return {"tag": self.tag, "last": (self.time, self.action)}, {}

    def step(self, action):
        self.action[:], self.time = action, self.time + 1
        action *= 0
        ended = self.time > 10 * self.tag[0]
        return {"tag": self.tag, "last": (self.time, self.action)}, self.action[0], ended, False, {}


def counter(horizon=HORIZON):
    spec = gym.envs.registration.EnvSpec("Counter-v0", f"{__name__}:Counter", max_episode_steps=horizon)
    return gym.make(spec, disable_env_checker=True)


def untrained(**changes):
    return Learner(Counter.observation_space, Counter.action_space, settings_for(**changes), 0).policy()


def test_minari_reads_back_what_happened(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "SHARD_STEPS", 50)
    policy, reports = untrained(), []
    record(counter, [policy], 300, tmp_path / "counter-v0", progress=lambda *done: reports.append(done))
    dataset = minari.MinariDataset(tmp_path / "counter-v0" / "data")
    episodes = list(dataset.iterate_episodes())
    assert dataset.id == "counter-v0"
    assert reports == [(done, 300) for done in range(0, 301, 50)]
    assert 300 <= dataset.total_steps == sum(map(len, episodes)) < 300 + HORIZON
    assert len({episode.observations["tag"][0, 0] for episode in episodes}) == len(episodes)
    assert {episode.terminations[-1] for episode in episodes} == {True, False}
    for episode in episodes:
        tags, (times, echoed) = episode.observations["tag"], episode.observations["last"]
        assert np.ptp(tags) == 0
        assert times.tolist() == list(range(min(int(10 * tags[0, 0]) + 1, HORIZON) + 1))
        assert echoed[1:].tolist() == episode.actions.tolist() == episode.rewards[:, None].tolist()
        assert episode.terminations.tolist() == (times[1:] > 10 * tags[0]).tolist()
        assert episode.truncations.tolist() == (times[1:] == HORIZON).tolist()
        acted_on = {"tag": tags[:-1], "last": (times[:-1], echoed[:-1])}
        expected = policy.log_prob(acted_on, episode.actions)
        np.testing.assert_allclose(episode.infos["log_prob"], expected, atol=1e-6)


def test_policies_get_equal_shares(tmp_path):
    record(counter, [untrained(initial_std=1e-4), untrained()], 400, tmp_path)
    episodes = minari.MinariDataset(tmp_path / "data").iterate_episodes()
    narrow = sum(len(episode) for episode in episodes if episode.infos["log_prob"].mean() > 2)
    assert 200 <= narrow < 200 + HORIZON


def test_a_dataset_is_written_whole_or_not_at_all_and_never_replaced(tmp_path):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        record(counter, [untrained()] * 2, 50, tmp_path, progress=interrupt)
    assert not list(tmp_path.iterdir())
    record(counter, [untrained()], 50, tmp_path)
    with pytest.raises(InputError, match="already holds a dataset"):
        record(counter, [untrained()], 50, tmp_path)


def test_a_worker_that_dies_is_reported():
    with pytest.raises(RuntimeError, match="ended with status 1"):
        list(roll_out_shards(partial(gym.make, "Missing-v0"), [Shard(untrained(), 10, (0,))] * 3, workers=1))


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("Missing-v0", {}, "Cannot make Missing-v0"),
        (partial(counter, None), {}, "no time limit"),
        (counter, {"horizon": 5}, "goes with a Gymnasium id"),
        ("CartPole-v1", {"stages": [2]}, "from 0 to 1"),
        ("CartPole-v1", {"steps": 0}, "at least one step"),
        ("CartPole-v1", {"train_steps": 0}, "positive steps"),
    ],
)
def test_bad_calls_are_refused_before_training(env, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        collect(env, tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_the_command_logs_a_policy_before_and_after_training(tmp_path):
    options = "--train-steps 6000 --steps 2000 --stage 0 --stage 1 --horizon 100 --set batch_steps=500"
    options += " --set minibatches=2 --set credit=gae --set learning_rate=0.002"
    result = CliRunner().invoke(app, ["collect", "CartPole-v1", "--out", str(tmp_path), *options.split()])
    assert result.exit_code == 0, result.output
    dataset = minari.MinariDataset(tmp_path / "data")
    returns = [episode.rewards.sum() for episode in dataset.iterate_episodes()]
    assert np.mean(returns[:20]) < 35
    assert np.mean(returns[-8:]) > 80
    assert dataset.recover_environment().spec.max_episode_steps == 100
