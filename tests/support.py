import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from gymnasium.spaces import Box, Discrete

from offbench.data import Data, Episode

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "offbench"]
TOY_DISCOUNTED = (1 - 0.95**100) / (1 - 0.95)


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def write_agent(name="mine.py", *, train="pass", act="return np.ones(len(observations), int)", more=""):
    """An agent that takes the toy task's paying action, unless told otherwise."""

    def block(code, depth):
        return textwrap.indent(textwrap.dedent(code).strip(), "    " * depth)

    return write(
        name,
        f"import os, sys, time\nimport numpy as np\n\nclass Policy:\n    def act(self, observations):\n"
        f"{block(act, 2)}\n\ndef train(data, run):\n    policy = Policy()\n{block(train, 1)}\n"
        f"    return policy\n\n{block(more, 0)}\n",
    )


def random_log(*, discrete, episodes=20, length=25, observations=4, actions=2, terminated=False, seed=0):
    random = np.random.default_rng(seed)
    space = Discrete(actions) if discrete else Box(-1, 1, (actions,))
    logged = [
        Episode(
            random.normal(size=(length + 1, observations)),
            random.integers(actions, size=length) if discrete else random.uniform(-1, 1, (length, actions)),
            random.normal(size=length),
            terminated,
        )
        for _ in range(episodes)
    ]
    return Data.from_episodes(logged, Box(-np.inf, np.inf, (observations,)), space, length)


def policy(act, **methods):
    return SimpleNamespace(act=act, **methods)


def tabular_log(episodes, states, actions, horizon):
    """An episode is its states, actions, rewards, whether it terminated, and perhaps its probabilities."""
    logged = [Episode(*map(np.array, e[:3]), e[3], *map(np.log, e[4:])) for e in episodes]
    return Data.from_episodes(logged, Discrete(states), Discrete(actions), horizon)
