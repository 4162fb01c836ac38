"""The exact survival rate of each baseline's policies on sepsis, free of a rollout's luck.

    python benchmarks/sepsis_exact.py RESULTS

It trains those that the results folder lacks.
"""

import statistics
import sys

from tabulate import tabulate

import offbench
from offbench.envs import sepsis
from offbench.ope.queries import Answers
from offbench.ope.study import Study

TASK = "offbench/sepsis-v0"


def main(results: str) -> None:
    (mdp, clinicians), study, rates = sepsis.exactly(), Study(offbench.load(TASK), 1), {}
    for agent in (each["name"] for each in offbench.agents() if "discrete" in each["actions"]):
        records = offbench.evaluate(agent, TASK, seeds=3, out=results)
        tables = [Answers(study, offbench.load_policy(record, out=results)).table for record in records]
        rates[f"`{agent}`"] = [100 * mdp.value(table) for table in tables]
    ranked = sorted(rates, key=lambda agent: -statistics.fmean(rates[agent]))
    cells = [
        f"{statistics.fmean(rates[agent]):.1f} ± {statistics.stdev(rates[agent]):.1f}" for agent in ranked
    ]
    print(tabulate([cells], ranked, "pipe", stralign="right"))
    print(f"The clinicians: {100 * mdp.value(clinicians):.1f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
