"""Small logs in the layouts of the real ones, from the real simulators."""

import json

import gymnasium
import h5py
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from offbench.envs.simulator import Simulator
from support import write_agent

U_MAZE = "11111 1g001 11101 1r001 11111"
MIRRORED_U_MAZE = "11111 100r1 10111 100g1 11111"
MEDIUM_MAZE = "11111111 1r011001 10010001 11000111 10010001 10100101 100010g1 11111111"
LARGE_MAZE = (
    "111111111111 1r0001000001 101101010101 100000010001 101111011101 100101000001 110101010111 "
    "100100010g01 111111111111"
)


def maze(rows):
    return [[int(cell) if cell.isdigit() else cell for cell in row] for row in rows.split()]


def stock(name, horizon, **kwargs):
    """An environment as Gymnasium or Gymnasium-Robotics makes it."""
    return Simulator(id=name, package="gymnasium_robotics", kwargs=kwargs).make(horizon)


def stack(values):
    if isinstance(values[0], dict):
        return {key: stack([value[key] for value in values]) for key in values[0]}
    return np.array(values)


def play(env, seed, steps, act=None):
    """One episode as Minari's writer takes it. Actions are uniform unless `act(observation)` gives them."""
    env.action_space.seed(seed)
    observations, actions, rewards, terminations = [env.reset(seed=seed)[0]], [], [], []
    while len(actions) < steps and not any(terminations):
        actions.append(act(observations[-1]) if act else env.action_space.sample())
        observation, reward, terminated, _, _ = env.step(actions[-1])
        observations.append(observation)
        rewards.append(float(reward))
        terminations.append(bool(terminated))
    return {
        "observations": stack(observations),
        "actions": stack(actions),
        "rewards": np.array(rewards),
        "terminations": np.array(terminations),
        "truncations": (np.arange(len(rewards)) == len(rewards) - 1) & ~np.array(terminations),
    }


def write_minari(folder, env, episodes, **metadata):
    """With Minari's own writer."""
    folder.mkdir(parents=True)
    storage = MinariStorage.new(folder / "data", env.observation_space, env.action_space, env.spec)
    storage.update_episodes(EpisodeBuffer(**episode) for episode in episodes)
    edit_metadata(folder, minari_version="0.6.0", **metadata)
    return folder


def edit_metadata(folder, spec=None, **changes):
    path = folder / "data" / "metadata.json"
    metadata = json.loads(path.read_text()) | changes
    if spec:
        metadata["env_spec"] = json.dumps(json.loads(metadata["env_spec"]) | spec)
    path.write_text(json.dumps({name: value for name, value in metadata.items() if value is not None}))


def write_cartpole(folder, episodes=3, **metadata):
    env = gymnasium.make("CartPole-v1")
    return write_minari(folder, env, [play(env, seed, 500) for seed in range(episodes)], **metadata)


def write_flat(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            if values is not None:
                file[name] = values
    return path


def write_d4rl(path, env, episodes=3, trailing_rows=4):
    """Whole episodes and then the start of another, with every key of D4RL's medium files."""
    played = [play(env, seed, 1000 if seed < episodes else trailing_rows) for seed in range(episodes + 1)]
    played[-1]["truncations"][:] = False

    def joined(name, rows=slice(None), dtype=np.float32):
        return np.concatenate([episode[name][rows] for episode in played]).astype(dtype)

    actions = joined("actions")
    extras = {
        "infos/action_log_probs": -np.arange(len(actions)) / 8,
        "infos/qpos": np.zeros((len(actions), env.unwrapped.model.nq)),
        "infos/qvel": np.zeros((len(actions), env.unwrapped.model.nv)),
        "metadata/algorithm": b"SAC",
        "metadata/iteration": np.int32(1),
        "metadata/policy/fc0/weight": np.zeros((256, *env.observation_space.shape), np.float32),
        "metadata/policy/nonlinearity": b"relu",
    }
    return write_flat(
        path,
        observations=joined("observations", slice(-1)),
        next_observations=joined("observations", slice(1, None)),
        actions=actions,
        rewards=joined("rewards"),
        terminals=joined("terminations", dtype=bool),
        timeouts=joined("truncations", dtype=bool),
        **extras,
    )


def still_agent():
    """It takes action zero on any task."""
    return write_agent(
        "still.py",
        train="policy.action = np.zeros_like(data.actions[0])",
        act="return np.stack([self.action] * len(observations))",
    )
