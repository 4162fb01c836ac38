"""Seven baselines beside d3rlpy's, through the harness, on the same data, settings and updates.

    python benchmarks/scores_against_d3rlpy.py PYTHON [STEPS]

PYTHON is an interpreter that has d3rlpy and cloudpickle. An interrupted comparison goes on where it was.
"""

import statistics
import sys
from pathlib import Path

from tabulate import tabulate

import offbench
from offbench import registry
from offbench.bench import workload
from offbench.harness.agent import Agent

TASKS = ["offbench/hopper-medium-v0", "offbench/halfcheetah-mixed-v0"]
SEEDS, HIDDEN, OUT = 3, [64, 64], "results/against-d3rlpy"


def compare(python: str, steps: int) -> None:
    def returns(agent: str | Path, task: str, config: dict, **options: str) -> list[float]:
        shared = {
            "seeds": SEEDS,
            "steps": steps,
            "ope": "none",
            "out": OUT,
            "rehearsal": False,
            "table": False,
        }
        records = offbench.evaluate(agent, task, config=config, **shared, **options)
        if failed := [record["error"] for record in records if record["status"] != "ok"]:
            sys.exit(failed[0])
        return [record["score"]["return"] for record in records]

    rows = []
    for name in workload.D3RLPY_NAMES:
        config = {"hidden": HIDDEN} | (
            {"vae_hidden": HIDDEN, "acting_candidates": 4} if name in ("bcq", "bear") else {}
        )
        for task in TASKS:
            resolved = Agent.find(name).submission.resolve(registry.task(task), "quick", config)
            theirs = workload.d3rlpy_config(name, resolved, steps)
            both = (
                returns(name, task, config),
                returns(workload.d3rlpy_wrapper(), task, theirs, python=python),
            )
            means, spreads = map(statistics.fmean, both), [statistics.stdev(side) for side in both]
            ours, other = means
            error = (sum(spread**2 for spread in spreads) / SEEDS) ** 0.5
            cells = [f"{ours:,.0f} ± {spreads[0]:,.0f}", f"{other:,.0f} ± {spreads[1]:,.0f}"]
            rows.append([f"`{name}`", task.split("/")[1], *cells, f"{(ours - other) / error:+.1f}"])
            print(*rows[-1], file=sys.stderr)
    columns = ["Method", "Task", "offbench", "d3rlpy", "Difference, in standard errors"]
    print(tabulate(rows, columns, "pipe", disable_numparse=True, colalign=["left"] * 2 + ["right"] * 3))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    compare(sys.argv[1], int(sys.argv[2]) if len(sys.argv) == 3 else 10_000)
