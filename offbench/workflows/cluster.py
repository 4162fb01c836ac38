"""Carry jobs out as a Slurm job array. The results folder, which the nodes share, is the only channel."""

import shutil
import subprocess
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from offbench.errors import InputError, Interrupted
from offbench.harness import machine, runner
from offbench.harness.plan import Attempt, Placement
from offbench.harness.results import RunFolder
from offbench.harness.seal.interpreter import Interpreter
from offbench.harness.seal.process import Seal
from offbench.harness.session import Job
from offbench.progress import bar, console
from offbench.record import Record

MAX_ARRAY = 1000
"""Slurm's default limit."""
POLL_SECONDS = 5


def queue() -> dict[str, str]:
    """The state of each of this user's jobs that has not ended."""
    asked = subprocess.run(
        ["squeue", "--me", "--noheader", "--array", "--format=%i %T"], capture_output=True, text=True
    )
    if asked.returncode:
        raise Interrupted(
            f"squeue failed: {asked.stderr.strip()}. The jobs go on; the same command collects them."
        )
    return {job: state.lower() for job, state in map(str.split, asked.stdout.splitlines())}


@dataclass(frozen=True)
class _Task:
    """It holds the agent's source as it was when the job was submitted."""

    results: Path
    attempt: Attempt
    seeds: list[int]
    device: str
    threads: int

    def __call__(self) -> None:
        sent = self.attempt.seal
        own_seal = Seal.around(Interpreter.find(None), [self.results])
        seal = replace(Seal.around(sent.interpreter, [self.results]), cancelled=own_seal.cancelled)
        if (seal.rules is None) != (sent.rules is None):
            raise InputError(
                "This node's kernel differs from the submitting machine's in whether it can seal."
            )
        attempt = replace(
            self.attempt, seal=replace(seal, memory_limit=sent.memory_limit) if sent.limit_is_given else seal
        )
        placement = Placement(machine.devices(self.device, sent.interpreter)[0], self.threads)
        runs = [RunFolder(self.results, attempt, seed) for seed in self.seeds]
        try:
            runner.complete(runs, own_seal, placement, lambda *progress: None)
        except Interrupted:
            # Slurm signals every process of the job. Stay until it has requeued or ended this one.
            time.sleep(60)
            raise

    def checkpoint(self) -> Any:
        """submitit calls this on pre-emption or near the time limit. The run's files hold its progress."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


@dataclass(frozen=True)
class Slurm:
    partition: str | None = None
    minutes: int = 240
    """The limit of a job. One that reaches it is requeued, and goes on from its checkpoint."""
    gpus: int = 0
    cpus: int = 1
    memory: float = 8
    """In GiB."""
    wait: bool = True

    def __post_init__(self) -> None:
        if self.minutes < 3 or self.cpus < 1 or self.gpus not in (0, 1) or self.memory <= 0:
            raise InputError(
                "A Slurm job needs at least 3 minutes, a CPU and some memory, and uses at most one GPU."
            )
        if not (shutil.which("sbatch") and shutil.which("squeue")):
            raise InputError("Slurm's sbatch and squeue are not on the PATH.")

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    def _submit(self, jobs: list[Job]) -> None:
        try:
            import submitit
        except ImportError:
            raise InputError("Slurm needs another package: pip install submitit") from None
        executor = submitit.AutoExecutor(
            jobs[0][0].results / ".runs" / "slurm", cluster="slurm", slurm_max_num_timeout=100
        )
        executor.update_parameters(
            name="offbench",
            timeout_min=self.minutes,
            cpus_per_task=self.cpus,
            mem_gb=self.memory,
            slurm_partition=self.partition,
            slurm_gres="gpu:1" if self.gpus else None,
            slurm_array_parallelism=MAX_ARRAY,
            slurm_additional_parameters={"requeue": True},
        )
        for first in range(0, len(jobs), MAX_ARRAY):
            part = jobs[first : first + MAX_ARRAY]
            tasks = [
                _Task(j[0].results, j[0].attempt, [run.seed for run in j], self.device, self.cpus)
                for j in part
            ]
            try:
                with executor.batch():
                    submitted = [executor.submit(task) for task in tasks]
            except submitit.core.utils.FailedJobError as error:
                raise InputError(f"Slurm refused the jobs: {error}") from None
            for job, handle in zip(part, submitted, strict=True):
                for run in job:
                    run.announce(slurm_job=handle.job_id)
            console.print(f"Submitted {len(part)} jobs as {submitted[0].job_id.partition('_')[0]}.")

    def carry_out(self, jobs: list[Job], own_seal: Seal) -> list[Record]:
        runs, results = [run for job in jobs for run in job], jobs[0][0].results

        def is_queued(run: RunFolder, queued: dict[str, str]) -> bool:
            return run.announcement().slurm_job in queued

        with FileLock(results / ".runs" / "slurm.lock"):
            queued = queue()
            if new := [
                own
                for job in jobs
                if (own := [r for r in job if not (is_queued(r, queued) or r.final_record())])
            ]:
                self._submit(new)
        if not self.wait:
            console.print(
                "`offbench status` shows their progress, and this command again collects the results."
            )
            return []
        with bar(f"Waiting for {len(jobs)} Slurm jobs. They go on if you stop this.") as update:
            while left := sum(map(partial(is_queued, queued=queue()), runs)):
                update(len(runs) - left, len(runs))
                time.sleep(POLL_SECONDS)
        records = [run.record() for run in runs]
        if lost := [
            run.announcement().slurm_job for run, record in zip(runs, records, strict=True) if not record
        ]:
            raise Interrupted(
                f"{len(lost)} runs ended with no record, such as job {lost[0]}. Its log is in "
                f"{results / '.runs' / 'slurm'}. The same command submits them again."
            )
        return list(filter(None, records))
