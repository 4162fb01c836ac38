"""How each estimator, and the verdict, fare over many fresh logs of ICU-Sepsis, whose true values are known.

python benchmarks/ope_calibration.py [LOGS]
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from tabulate import tabulate

from offbench import ope
from offbench.envs import sepsis
from offbench.envs.finite import FiniteMDP, TablePolicy

EPISODES = 10_000


def policies(mdp: FiniteMDP, clinicians: np.ndarray) -> dict[str, np.ndarray]:
    """Each moves some probability to the best or the worst of the clinicians' usual actions."""
    worth = (mdp.moves * (mdp.rewards + mdp.state_values(clinicians))).sum(-1)
    usual, one_hot = clinicians >= 0.5 * clinicians.max(1, keepdims=True), np.eye(clinicians.shape[1])
    best, worst = (one_hot[np.where(usual, sign * worth, -np.inf).argmax(1)] for sign in (1, -1))
    return {
        "20% worst": 0.8 * clinicians + 0.2 * worst,
        "20% best": 0.8 * clinicians + 0.2 * best,
        "50% best": 0.5 * clinicians + 0.5 * best,
        "Always best": best,
    }


def estimator_rows(reports: list[dict], truth: float) -> list[list[str]]:
    rows = []
    for name in ope.DEFAULT:
        found = [e for report in reports if "value" in (e := report["estimates"][name])]
        errors = np.array([estimate["value"] - truth for estimate in found])
        covered = [e["low"] <= truth <= e["high"] for e in found if e["trusted"]]
        cells = [f"{errors.mean():+.3f}", f"{np.sqrt(np.mean(errors**2)):.3f}"] if found else ["–", "–"]
        rows.append([name, *cells, str(len(covered)), f"{np.mean(covered):.0%}" if covered else "–"])
    return rows


def main(logs: int) -> None:
    mdp, clinicians = sepsis.exactly()
    tables, reports = policies(mdp, clinicians), {}
    for seed in range(logs):
        logged = mdp.log(clinicians, EPISODES, seed)
        for name, table in tables.items():
            # With fitted probabilities, one policy is enough to show the difference.
            for data in [logged, replace(logged, log_probs=None)][: 1 + (name == "20% best")]:
                report = ope.evaluate(data, TablePolicy(table), discount=1, held_out=True)
                reports.setdefault((name, data is logged), []).append(report)
    print(f"The clinicians' value is {mdp.value(clinicians):.4f}.")
    for (name, is_logged), found in reports.items():
        truth, verdicts = mdp.value(tables[name]), [report["verdict"] for report in found]
        print(f"\n{name}, {'logged' if is_logged else 'fitted'} probabilities: value {truth:.4f}")
        print(tabulate(estimator_rows(found, truth), ["", "Bias", "RMS error", "Trusted", "Covered"], "pipe"))
        print("Verdicts:", dict(Counter(verdict["answer"] for verdict in verdicts)))
        if is_logged:
            bounds = np.array([verdict["lower_bound"] for verdict in verdicts])
            print(f"Lower bound: {bounds.mean():.3f} on average, above the truth in {(bounds > truth).sum()}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
