"""Small experiments that show how offline RL fails."""

import os
from pathlib import Path

from offbench.demo import report
from offbench.demo.sweep import Sweep, sweep
from offbench.files import make_folder

__all__ = ["ood"]


def ood(out: str | os.PathLike[str] = "results") -> Sweep:
    """Sweep CQL's alpha on the toy task, print what the Q-networks believe, and plot it in `out/ood.png`."""
    path = make_folder(Path(out).expanduser()) / "ood.png"
    found = sweep()
    print(report.text(found))
    report.plot(found, path)
    print(f"\nPlot: {path}")
    return found
