"""Estimate DOPE's eleven policies for each robot from a log of the even ones, beside d3rlpy's FQE.

    python benchmarks/ope_on_dope.py FOLDER PYTHON

FOLDER has the weights as `<robot>_online_<n>.npz`. PYTHON is an interpreter that has d3rlpy. Each estimate
takes one core. An interrupted comparison goes on where it was.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

import dope_logs
from dope_logs import CHECKPOINTS, DISCOUNT, ROBOTS
from tabulate import tabulate

from offbench import ope
from offbench.files import write_text
from offbench.ope import metrics

OUT = Path("results/ope-on-dope")


def kept(path: Path, make: Callable[[], dict]) -> dict:
    if not path.exists():
        write_text(path, json.dumps(make()))
    return json.loads(path.read_text())


def cpu_seconds() -> float:
    """With the compiler's."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def ours(data, policy, estimators: str) -> dict:
    began = cpu_seconds()
    report = ope.evaluate(data, policy, discount=DISCOUNT, estimators=estimators, held_out=True)
    return report | {"seconds": cpu_seconds() - began}


def theirs(python: str, log: Path, weights: Path) -> dict:
    command = [python, Path(__file__).with_name("d3rlpy_fqe.py"), log, weights, str(DISCOUNT)]
    value, seconds = map(float, subprocess.check_output(command, text=True).split()[-2:])
    return {"estimates": {"d3rlpy's FQE": {"value": value}}, "seconds": seconds}


def rows(robot: str, reports: list[dict], truth: dict[str, list[float]]) -> list[list]:
    found = []
    for name in reports[0]["estimates"]:
        values = [report["estimates"][name].get("value") for report in reports]
        if None in values:
            found.append([robot, name, f"unavailable for {values.count(None)}"])
            continue
        cells = [metrics.absolute_error(values, truth["discounted"])]
        for against in truth.values():
            cells += [metrics.rank_correlation(values, against), metrics.regret(values, against)]
        seconds = statistics.fmean(report["seconds"] for report in reports)
        found.append([robot, name, *(f"{cell:.2f}" for cell in cells), f"{seconds:.0f}"])
    return found


def main(folder: Path, python: str) -> None:
    table, verdicts, covered = [], Counter(), []
    for robot in ROBOTS:
        out = OUT / robot
        data, truth = dope_logs.prepare(folder, robot, out)
        weights = [folder / f"{robot}_online_{n}.npz" for n in CHECKPOINTS]
        policies = [dope_logs.policy(folder, robot, n) for n in CHECKPOINTS]
        for name, jobs in {
            "default": [partial(ours, data, policy, "default") for policy in policies],
            "model": [partial(ours, data, policy, "model") for policy in policies],
            "d3rlpy": [partial(theirs, python, out / "log", path) for path in weights],
        }.items():
            reports = [kept(out / f"{name}-{n}.json", job) for n, job in enumerate(jobs)]
            table += rows(robot, reports, truth)
            for report, value in zip(reports, truth["discounted"], strict=True) if name == "default" else ():
                is_better = value > report["verdict"]["behaviour"]["value"]
                verdicts[report["verdict"]["answer"], "better" if is_better else "worse"] += 1
                fqe = report["estimates"]["fqe"]
                covered += [fqe["low"] <= value <= fqe["high"]] * fqe["trusted"]
    columns = ["Robot", "Estimator", "Error", "Spearman", "Regret@1", "Spearman, score", "Regret@1, score"]
    print(tabulate(table, [*columns, "Seconds"], "pipe", disable_numparse=True))
    for (answer, fact), count in sorted(verdicts.items()):
        print(f'"{answer}" for {count} policies that are {fact}')
    print(f"{sum(covered)} of fqe's {len(covered)} trusted intervals cover the truth")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2])
