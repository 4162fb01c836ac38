"""A sealed benchmark for offline reinforcement learning."""

import importlib
from typing import TYPE_CHECKING, Any

from offbench.errors import InputError

if TYPE_CHECKING:
    from offbench.bench.timing import benchmark
    from offbench.board.pages import leaderboard
    from offbench.harness.baselines import agents
    from offbench.harness.debugging import train
    from offbench.harness.deployment import load_policy
    from offbench.registry import load
    from offbench.workflows.cluster import Slurm
    from offbench.workflows.evaluation import evaluate
    from offbench.workflows.monitoring import curves, status
    from offbench.workflows.submitting import check, compare, new, verify

__all__ = [
    "InputError",
    "Slurm",
    "agents",
    "benchmark",
    "check",
    "compare",
    "curves",
    "evaluate",
    "leaderboard",
    "load",
    "load_policy",
    "new",
    "status",
    "train",
    "verify",
]

# Imported on first use: the command line starts quickly, and a sealed process has none of them.
_MODULES = {
    "Slurm": "workflows.cluster",
    "agents": "harness.baselines",
    "benchmark": "bench.timing",
    "check": "workflows.submitting",
    "compare": "workflows.submitting",
    "curves": "workflows.monitoring",
    "evaluate": "workflows.evaluation",
    "leaderboard": "board.pages",
    "load": "registry",
    "load_policy": "harness.deployment",
    "new": "workflows.submitting",
    "status": "workflows.monitoring",
    "train": "harness.debugging",
    "verify": "workflows.submitting",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'offbench' has no attribute {name!r}")
    return getattr(importlib.import_module(f"offbench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
