"""Score DOPE's 22 published policies through the harness, beside their published returns.

    python benchmarks/dope.py FOLDER

FOLDER has the weights as `<robot>_online_<n>.npz`, and `returns.csv`. Each policy is scored on the simulator
of the `d4rl-v2/*` tasks, and on the same one with MuJoCo's present capsules.
"""

import csv
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from gymnasium.spaces import flatdim
from tabulate import tabulate

import offbench
from offbench import registry
from offbench.registry.sources import FileSource

AGENT = Path(__file__).with_name("dope_agent.py")


def simulator_task(robot: str, scratch: Path, *, old_capsules: bool) -> registry.Task:
    """A D4RL task over a log of two rows: a policy that is already trained needs no data."""
    entry = registry.task(f"d4rl-v2/{robot}-medium")
    assert entry.simulator is not None
    with entry.simulator.make(entry.horizon) as env, h5py.File(scratch / f"{robot}.h5", "w") as file:
        file["observations"] = file["next_observations"] = np.zeros((2, flatdim(env.observation_space)))
        file["actions"] = np.outer([-1.0, 1.0], np.ones(flatdim(env.action_space)))
        file["rewards"], file["terminals"] = np.ones(2), np.ones(2, dtype=bool)
    changes = {
        "id": f"dope/{robot}-v0",
        "source": FileSource(kind="file", path=scratch / f"{robot}.h5"),
        "simulator": entry.simulator.model_copy(update={"old_capsules": old_capsules}),
    }
    return entry.model_copy(update=changes)


def episode_returns(weights: Path, *, old_capsules: bool = True) -> list[float]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        agent = scratch / weights.stem
        agent.mkdir()
        shutil.copyfile(AGENT, agent / "agent.py")
        shutil.copyfile(weights, agent / "weights.npz")
        task = simulator_task(weights.stem.partition("_")[0], scratch, old_capsules=old_capsules)
        [record] = offbench.evaluate(
            agent, task, ope="none", device="cpu", out=scratch / "out", rehearsal=False, table=False
        )
    return list(record["score"]["returns"])


def published_returns(folder: Path) -> dict[str, float]:
    with (folder / "returns.csv").open() as file:
        return {row["policy"]: float(row["published_return"]) for row in csv.DictReader(file)}


def main(folder: Path) -> None:
    rows = []
    errors: dict[tuple[str, str], list[float]] = {}
    for policy, published in published_returns(folder).items():
        row = [policy, f"{published:.0f}"]
        for physics in ("old", "present"):
            returns = episode_returns(folder / f"{policy}.npz", old_capsules=physics == "old")
            mean, error = statistics.fmean(returns), statistics.stdev(returns) / len(returns) ** 0.5
            difference = (mean - published) / abs(published)
            errors.setdefault((policy.partition("_")[0], physics), []).append(abs(difference))
            row += [f"{mean:.0f} ± {error:.0f}", f"{difference:+.1%}"]
        rows.append(row)
    columns = ["Policy", "Published", "Old capsules", "Difference", "Present capsules", "Difference"]
    print(tabulate(rows, columns, tablefmt="pipe", disable_numparse=True, colalign=["left", *["right"] * 5]))
    for (robot, physics), found in errors.items():
        print(f"{robot}, {physics} capsules: mean difference {np.mean(found):.1%}, largest {max(found):.1%}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
