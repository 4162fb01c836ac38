"""`offbench.train`."""

import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from offbench import registry
from offbench.data import Run
from offbench.files import home, minari_root
from offbench.harness import machine, options
from offbench.harness.agent import Agent
from offbench.harness.local_import import local_agent
from offbench.harness.rollout import EPISODES
from offbench.harness.seal.interpreter import Interpreter
from offbench.progress import console
from offbench.worker import agent as agents
from offbench.worker import state
from offbench.worker.acting import checked_actions
from offbench.worker.own_modules import snapshot
from offbench.worker.seeding import seed_globals

PRINT_SECONDS = 1.0


def train(
    agent: str | os.PathLike[str],
    task: str,
    *,
    seed: int = 0,
    track: str = "quick",
    steps: int | None = None,
    config: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> Any:
    """Train in this process, unsealed and eagerly, so that `breakpoint()` works. Returns the policy.

    It checks that the policy freezes and acts. There is no simulator and no record.
    """
    found, entry = Agent.find(agent, skipped=[home(), minari_root()]), registry.task(task)
    steps = options.budget(entry, track, steps)
    seed = options.whole_number("seed", seed, 0, 2**32 - 1)
    settings = found.submission.resolve(entry, track, config or {})
    device = machine.devices(device, Interpreter.find(None))[0]
    data = registry.fetch(entry).load()
    printed = 0.0

    def show(step: int, metrics: dict[str, float]) -> None:
        nonlocal printed
        if metrics and (step == steps or time.monotonic() - printed >= PRINT_SECONDS):
            console.print(f"{step}/{steps}", *(f" {name} {value:.4g}" for name, value in metrics.items()))
            printed = time.monotonic()

    seed_globals(0)
    with (
        tempfile.TemporaryDirectory() as name,
        local_agent(found.path, owns_folder=found.is_folder) as module,
    ):
        scratch, settings = Path(name), agents.configure(module, settings)
        run = Run(steps, seed, entry.discount, device, settings, scratch, eager=True, on_log=show)
        untrained = snapshot(module)
        [policy] = agents.train(module, data, [run])
        state.save(module, policy, scratch / ".state", untrained)
        policy = state.load(module, scratch / ".state")
        if hasattr(policy, "reset"):
            policy.reset(EPISODES, seed)
        observations = data.observations[np.resize(data.episode_starts, EPISODES)]
        checked_actions(policy.act(observations), EPISODES, data.action_space)
    console.print(f"{found.name} trained on {entry.id}. Its policy freezes, loads and acts.")
    return policy
