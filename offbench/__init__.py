"""A sealed benchmark for offline reinforcement learning."""

import importlib
from typing import TYPE_CHECKING, Any

from offbench.errors import InputError

if TYPE_CHECKING:
    from offbench.board.pages import leaderboard
    from offbench.harness.baselines import agents
    from offbench.harness.debugging import train
    from offbench.harness.deployment import load_policy
    from offbench.harness.evaluation import evaluate
    from offbench.registry import load

__all__ = ["InputError", "agents", "evaluate", "leaderboard", "load", "load_policy", "train"]

# Imported on first use: the command line starts quickly, and a sealed process has none of them.
_MODULES = {
    "agents": "harness.baselines",
    "evaluate": "harness.evaluation",
    "leaderboard": "board.pages",
    "load": "registry",
    "load_policy": "harness.deployment",
    "train": "harness.debugging",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'offbench' has no attribute {name!r}")
    return getattr(importlib.import_module(f"offbench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
