"""A log from DOPE's even checkpoints, and the true values of all eleven."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from dope_agent import Policy

from offbench import registry
from offbench.data import Data, Episode, store
from offbench.data.spaces import flat_action_space, flat_space

ROBOTS, CHECKPOINTS = ["halfcheetah", "hopper"], range(11)
DISCOUNT, STEPS_EACH, TRUE_EPISODES = 0.99, 40_000, 40


def policy(folder: Path, robot: str, checkpoint: int) -> Policy:
    return Policy(dict(np.load(folder / f"{robot}_online_{checkpoint}.npz")))


def episodes(env, acting: Policy, seed: int) -> Iterator[Episode]:
    acting.reset(1, seed)
    env.reset(seed=seed)
    while True:
        observations, actions, rewards, terminated, truncated = [env.reset()[0]], [], [], False, False
        while not (terminated or truncated):
            actions.append(acting.act(observations[-1].astype(np.float32)).astype(np.float32))
            observation, reward, terminated, truncated, _ = env.step(actions[-1])
            observations.append(observation)
            rewards.append(reward)
        seen, done = np.array(observations, np.float32), np.array(actions)
        yield Episode(seen, done, np.array(rewards), terminated, acting.log_prob(seen[:-1], done))


def prepare(folder: Path, robot: str, out: Path) -> tuple[Data, dict[str, list[float]]]:
    """The log, and each checkpoint's mean `discounted` and undiscounted `return`. Both are kept in `out`."""
    if not (out / "truth.json").exists():
        task, logged, truth = registry.task(f"d4rl-v2/{robot}-medium"), [], {"discounted": [], "return": []}
        with task.simulator.make(task.horizon) as env:
            for checkpoint in CHECKPOINTS:
                acting = policy(folder, robot, checkpoint)
                rewards = [e.rewards for e in islice(episodes(env, acting, 100 + checkpoint), TRUE_EPISODES)]
                truth["return"].append(np.mean([paid.sum() for paid in rewards]))
                truth["discounted"].append(np.mean([np.polyval(paid[::-1], DISCOUNT) for paid in rewards]))
                steps, source = 0, episodes(env, acting, checkpoint)
                while checkpoint % 2 == 0 and steps < STEPS_EACH:
                    logged.append(next(source))
                    steps += len(logged[-1].rewards)
            spaces = flat_space(env.observation_space), flat_action_space(env.action_space)
        store.save(Data.from_episodes(logged, *spaces, task.horizon), out / "log")
        (out / "truth.json").write_text(json.dumps(truth))
    return store.load(out / "log"), json.loads((out / "truth.json").read_text())
