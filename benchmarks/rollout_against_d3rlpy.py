"""The sealed rollout of 100 Hopper episodes beside d3rlpy's evaluation loop, each with its own cloned policy.

    python benchmarks/rollout_against_d3rlpy.py PYTHON

PYTHON is an interpreter that has d3rlpy, cloudpickle and MuJoCo.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

TASK = "offbench/hopper-medium-v0"


def time_d3rlpy(model: str) -> None:
    import d3rlpy
    import gymnasium

    algorithm = d3rlpy.load_learnable(model)
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("Hopper-v5"))
    began = time.perf_counter()
    d3rlpy.metrics.evaluate_qlearning_with_environment(algorithm, env, n_trials=100)
    print(sum(env.length_queue) / (time.perf_counter() - began))


def compare(python: str) -> None:
    from unittest import mock

    import offbench
    from offbench.bench import workload
    from offbench.harness import rollout, runner

    marks, steps, sealed_policy, checked = [], [], runner.sealed_policy, rollout.checked_actions

    def timed_policy(*arguments):
        marks.append(time.perf_counter())
        return sealed_policy(*arguments)

    def counted(*arguments):
        steps.append(len(arguments[-1]))
        return checked(*arguments)

    with tempfile.TemporaryDirectory() as out:
        options = {
            "steps": 3000,
            "track": "full",
            "ope": "none",
            "out": out,
            "table": False,
            "rehearsal": False,
        }
        with (
            mock.patch.object(runner, "sealed_policy", timed_policy),
            mock.patch.object(rollout, "checked_actions", counted),
        ):
            offbench.evaluate("bc", TASK, **options)
        ours = sum(steps) / (time.perf_counter() - marks[0])
        config = workload.d3rlpy_config("bc", {}, 0)
        [record] = offbench.evaluate(workload.d3rlpy_wrapper(), TASK, config=config, python=python, **options)
        model = Path(out, record["policy"], "state", "model.d3")
        theirs = float(subprocess.check_output([python, __file__, "d3rlpy", model], text=True).split()[-1])
    print(
        f"Steps per second: {ours:,.0f} with the policy's start-up, and d3rlpy "
        f"{theirs:,.0f}: {ours / theirs:.1f} times"
    )


if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1] == "d3rlpy":
        time_d3rlpy(sys.argv[2])
    elif len(sys.argv) == 2:
        compare(sys.argv[1])
    else:
        sys.exit(__doc__)
