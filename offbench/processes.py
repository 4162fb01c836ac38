"""What the harness and the dataset generator both need in order to start processes."""

import os
import sys
from pathlib import Path


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def same_imports() -> dict[str, str]:
    """An environment in which a child interpreter imports what this one does, from any folder."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)}
