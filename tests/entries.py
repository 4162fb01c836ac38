"""Records made up for the leaderboard's tests."""

import json

from offbench import registry
from support import ROOT, write

STORED = json.loads((ROOT / "tests/stored/record-1.json").read_text())


def add(agent, points, task="toy/ood-v0", attempt=1, first_seed=0, folder="results", **fields):
    """A record for each of `points`: a normalised score, or None for a run that failed."""
    entry, paths = registry.task(task), []
    reference = [entry.reference.random, entry.reference.expert]
    for seed, normalized in enumerate(points, first_seed):
        key, value = (
            f"{agent}-{task}-{attempt}-{seed}",
            reference[0] + (normalized or 0) / 100 * (reference[1] - reference[0]),
        )
        score = {
            "return": value,
            "normalized": normalized,
            "discounted_return": value / 5,
            "episodes": 1,
            "returns": [value],
        }
        record = STORED | {
            "agent": agent,
            "task": task,
            "task_kind": entry.kind,
            "steps": entry.steps["quick"],
            "reference": reference,
        }
        record |= {"seed": seed, "attempt": attempt, "key": key, "score": score}
        if normalized is None:
            record |= {"status": "failed", "score": None, "error": "boom"}
        paths.append(write(f"{folder}/{abs(hash(key))}.json", json.dumps(record | fields)))
    return paths
