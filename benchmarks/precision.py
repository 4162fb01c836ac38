"""IQL's scores with 256-unit layers, in the default precision and in float32.

python benchmarks/precision.py
"""

import statistics

from tabulate import tabulate

import offbench

TASKS, SEEDS, STEPS = ["offbench/hopper-medium-v0", "offbench/pointmaze-medium-v0"], 3, 20_000


def main() -> None:
    rows = []
    for task in TASKS:
        for precision in ("auto", "float32"):
            options = {"seeds": SEEDS, "steps": STEPS, "track": "full", "ope": "none", "table": False}
            records = offbench.evaluate(
                "iql", task, config={"precision": precision}, out="results/precision", **options
            )
            scores = [record["score"]["normalized"] for record in records]
            spread = f"{statistics.fmean(scores):.1f} ± {statistics.stdev(scores):.1f}"
            rows.append([task, records[0]["train"]["mode"], spread])
    print(tabulate(rows, ["Task", "Mode", "Score"], "pipe"))


if __name__ == "__main__":
    main()
