"""The online learner, and the built-in datasets that its policies make.

Only `train` and `collect` need PyTorch. Names load on first use, so that a worker imports little.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from offbench.collect.builtin import generate
    from offbench.collect.online import collect
    from offbench.collect.recording import record
    from offbench.collect.settings import settings_for
    from offbench.collect.training import train

__all__ = ["collect", "generate", "record", "settings_for", "train"]

_MODULES = {
    "collect": "online",
    "generate": "builtin",
    "record": "recording",
    "settings_for": "settings",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
