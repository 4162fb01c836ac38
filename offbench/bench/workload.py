"""The default workload, and d3rlpy's settings for the same work."""

import importlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from offbench.data import Data, store
from offbench.errors import InputError
from offbench.files import home, staged
from offbench.registry import Task
from offbench.registry.sources import ToySource

OBSERVATIONS, ACTIONS, LENGTH = 17, 6, 1000
SETTINGS = {"batch_size": 256, "hidden": [256, 256], "vae_hidden": [256, 256]}
TASK = Task(
    id="bench/random-v0",
    description="Random numbers in HalfCheetah's shapes",
    family="bench",
    source=ToySource(kind="toy"),
    simulator=None,
    horizon=LENGTH,
    discount=0.99,
    listed=False,
)
D3RLPY_NAMES = {
    "bc": "BC",
    "td3bc": "TD3PlusBC",
    "iql": "IQL",
    "awac": "AWAC",
    "bcq": "BCQ",
    "bear": "BEAR",
    "cql": "CQL",
}


def random_log(rows: int) -> Path:
    folder = home() / "datasets" / f"bench-{store.FORMAT}-{rows}"
    if not folder.exists():
        random, timesteps = np.random.default_rng(0), np.arange(rows) % LENGTH
        states, actions, rewards = (
            2 * random.random(shape, dtype=np.float32) - 1
            for shape in [(rows + 1, OBSERVATIONS), (rows, ACTIONS), (rows,)]
        )
        ends = np.append(timesteps[1:] == 0, True)
        spaces = Box(-1, 1, (OBSERVATIONS,)), Box(-1, 1, (ACTIONS,))
        data = Data(
            states[:-1],
            actions,
            rewards,
            states[1:],
            np.zeros_like(ends),
            ends,
            timesteps,
            None,
            LENGTH,
            *spaces,
        )
        with staged(folder) as draft:
            store.save(data, draft)
    return folder


def defaults(baseline: str) -> dict[str, Any]:
    return asdict(importlib.import_module(f"offbench_baselines.{baseline}").Config())


def d3rlpy_wrapper() -> Path:
    for root in (Path.cwd(), Path(__file__).parents[2]):
        if (root / "submissions/d3rlpy").is_dir():
            return root / "submissions/d3rlpy"
    raise InputError("The comparison needs submissions/d3rlpy: run it in a clone of offbench.")


def d3rlpy_config(baseline: str, changes: Mapping[str, Any], steps: int) -> dict[str, Any]:
    """The wrapper's config for the networks, batches and sampled actions of a baseline with these changes."""
    if baseline not in D3RLPY_NAMES:
        raise InputError(f"d3rlpy is compared on {', '.join(D3RLPY_NAMES)}, not on {baseline}.")
    ours = defaults(baseline) | dict(changes)
    candidates = {"n_action_samples": ours.get("candidates")}
    options: dict[str, dict[str, Any]] = {
        "bc": {"learning_rate": ours["lr"]},
        "awac": {"lam": ours.get("temperature")},
        "bcq": candidates,
        "bear": candidates | {"n_target_samples": ours.get("candidates"), "warmup_steps": steps // 25},
        "cql": {"n_action_samples": ours.get("samples"), "alpha_learning_rate": 0.0},
    }
    return {
        "algorithm": D3RLPY_NAMES[baseline],
        "hidden": list(ours["hidden"]),
        "return_range": ours["return_range"],
        "cosine_actor": baseline == "iql",
        # Its fastest documented mode, which takes effect only on a GPU.
        "options": options.get(baseline, {}) | {"batch_size": ours["batch_size"], "compile_graph": True},
    }
