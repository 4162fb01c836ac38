"""IQL's quick-track scores by default, and with the eager step, which is float32 throughout.

python benchmarks/precision.py
"""

import os
import statistics
from unittest import mock

from tabulate import tabulate

import offbench

TASKS = ["offbench/hopper-medium-v0", "offbench/pointmaze-medium-v0"]


def main() -> None:
    options = {"seeds": 3, "device": "cpu", "table": False}
    # These are among the leaderboard's reference runs, so finished ones are not repeated.
    default = offbench.evaluate("iql", TASKS, **options)
    with mock.patch.dict(os.environ, CXX="no-compiler"):
        eager = offbench.evaluate("iql", TASKS, ope="none", out="results/eager", **options)
    rows = []
    for task in TASKS:
        for records in (default, eager):
            own = [record for record in records if record["task"] == task]
            scores = [record["score"]["normalized"] for record in own]
            spread = f"{statistics.fmean(scores):.1f} ± {statistics.stdev(scores):.1f}"
            rows.append([task, own[0]["train"]["mode"], spread])
    print(tabulate(rows, ["Task", "Mode", "Score"], "pipe"))


if __name__ == "__main__":
    main()
