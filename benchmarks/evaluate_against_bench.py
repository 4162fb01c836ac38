"""The rate at which `evaluate` trains IQL with a seed on each core, beside what `bench` prints.

python benchmarks/evaluate_against_bench.py
"""

import tempfile

import offbench
from offbench.processes import cores

TASK = "offbench/hopper-medium-v0"


def main() -> None:
    options = {"seeds": cores(), "device": "cpu"}
    [timing] = offbench.benchmark("iql", task=TASK, seconds=15, **options)
    with tempfile.TemporaryDirectory() as out:
        records = offbench.evaluate(
            "iql", TASK, track="full", steps=8000, ope="none", out=out, table=False, **options
        )
    printed = timing["updates_per_second"]
    got = sum(record["train"]["updates_per_second"] for record in records)
    print(f"Updates per second: evaluate {got:,.0f}, bench {printed:,.0f}: {got / printed:.0%}")


if __name__ == "__main__":
    main()
