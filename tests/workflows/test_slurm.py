"""On a real Slurm. `make test-slurm` starts one, runs these, and stops it."""

import json
import os
import subprocess
import time

import pytest

import offbench
from offbench.workflows.cluster import queue
from support import cli, write

pytestmark = pytest.mark.skipif("OFFBENCH_TEST_SLURM" not in os.environ, reason="`make test-slurm` runs it")

AGENT = """
    import time
    from offbench.engine import phase
    from offbench_baselines import cql
    from offbench_baselines.cql import Config

    phase.CHECKPOINT_SECONDS = 0

    def train(data, run):
        log = run.on_log
        print("going on" if any(run.checkpoint_dir.iterdir()) else "beginning")
        run.on_log = lambda step, metrics: (log(step, metrics), time.sleep(0.5))
        return cql.train(data, run)
"""


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not (found := condition()):
        assert time.monotonic() < deadline, offbench.status("cluster")
        time.sleep(0.5)
    return found


def timeless(records):
    return [record | {"train": record["train"]["updates"], "hardware": None} for record in records]


@pytest.mark.parametrize(
    "interruption", ["scontrol requeue {}", "scancel --signal=USR2 {}.0"], ids=["requeued", "out of time"]
)
def test_the_records_are_the_local_ones_though_a_job_is_interrupted_midway(interruption, tmp_path):
    arguments = [
        "evaluate",
        write("mine.py", AGENT),
        "bc",
        "--task",
        "toy",
        "--seeds",
        2,
        "--steps",
        2000,
        "--no-rehearsal",
        "--json",
    ]
    on_cluster = [
        *arguments,
        "--out",
        "cluster",
        "--executor",
        "slurm",
        "--partition",
        "test",
        "--time",
        10,
        "--memory",
        2,
    ]
    submitted = cli(*on_cluster, "--no-wait")
    assert (submitted.stdout, "Submitted 4 jobs" in submitted.stderr) == ("[]\n", True), submitted.stderr
    [run, *_] = wait_for(
        lambda: [r for r in offbench.status("cluster") if r["agent"] == "mine" and 400 <= r["updates"] < 1400]
    )
    assert (run["stage"], run["slurm"]) == ("training", "running")
    # scancel takes the job's own requeueing for a failure, and would try again.
    with subprocess.Popen(interruption.format(run["slurm_job"]).split()) as interrupting:
        wait_for(lambda: queue().get(run["slurm_job"]) == "pending")
        interrupting.kill()
    # Slurm holds a requeued job back for two minutes.
    subprocess.run(["scontrol", "update", f"jobid={run['slurm_job']}", "starttime=now"], check=True)

    collected = cli(*on_cluster)
    assert (collected.returncode, "Submitted" in collected.stderr) == (0, False), collected.stderr
    assert "going on" in (tmp_path / f"cluster/.runs/slurm/{run['slurm_job']}_0_log.err").read_text()
    assert timeless(json.loads(collected.stdout)) == timeless(
        json.loads(cli(*arguments, "--out", "local").stdout)
    )
    assert cli("status", "--out", "cluster").stdout == "4 done\n"


def test_a_refusal_is_explained():
    done = cli("evaluate", "bc", "--task", "toy", "--executor", "slurm", "--partition", "nowhere")
    assert (done.returncode, "invalid partition" in done.stderr) == (2, True)
