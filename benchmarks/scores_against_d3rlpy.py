"""Seven baselines beside d3rlpy's, through the harness, on the same data, settings and updates.

    python benchmarks/scores_against_d3rlpy.py PYTHON [STEPS]

PYTHON is an interpreter that has d3rlpy and cloudpickle. An interrupted comparison goes on where it was.
"""

import statistics
import sys
from pathlib import Path

from tabulate import tabulate

import offbench

TASKS = ["offbench/hopper-medium-v0", "offbench/halfcheetah-mixed-v0"]
SEEDS, HIDDEN, OUT = 3, [64, 64], "results/against-d3rlpy"
WRAPPER = Path(__file__).parents[1] / "submissions" / "d3rlpy"


def pairs(steps: int) -> dict[str, tuple[dict, str, dict, dict]]:
    """Our settings, d3rlpy's algorithm, the wrapper's settings, and the options that make it match ours."""
    sampled = {"vae_hidden": HIDDEN, "candidates": 4, "acting_candidates": 4}
    return {
        "bc": ({}, "BC", {}, {"learning_rate": 3e-4}),
        "td3bc": ({}, "TD3PlusBC", {}, {}),
        "iql": ({}, "IQL", {"return_range": 1000.0, "cosine_actor": True}, {}),
        "awac": ({}, "AWAC", {}, {"lam": 0.3333}),
        "bcq": (sampled, "BCQ", {}, {"n_action_samples": 4}),
        "bear": (
            sampled,
            "BEAR",
            {},
            {"n_action_samples": 4, "n_target_samples": 4, "warmup_steps": steps // 25},
        ),
        "cql": ({}, "CQL", {}, {"n_action_samples": 3, "alpha_learning_rate": 0.0}),
    }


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
        records = offbench.evaluate(agent, task, config=config | {"hidden": HIDDEN}, **shared, **options)
        if failed := [record["error"] for record in records if record["status"] != "ok"]:
            sys.exit(failed[0])
        return [record["score"]["return"] for record in records]

    rows = []
    for name, (config, algorithm, wrapper, options) in pairs(steps).items():
        for task in TASKS:
            theirs = wrapper | {"algorithm": algorithm, "options": options | {"batch_size": 256}}
            both = returns(name, task, config), returns(WRAPPER, task, theirs, python=python)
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
