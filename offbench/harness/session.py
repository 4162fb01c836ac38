"""What the runs of one command share: a results folder, a seal, and the way in which jobs are carried out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from offbench.errors import AgentError
from offbench.harness import machine, runner
from offbench.harness.plan import Attempt
from offbench.harness.rehearsal import rehearse
from offbench.harness.results import RunFolder
from offbench.harness.rollout import check_simulator
from offbench.harness.scheduling import run_jobs
from offbench.harness.seal.process import Seal
from offbench.progress import console
from offbench.record import Record

Job = list[RunFolder]
"""Seeds of one attempt that are trained together."""


@dataclass(frozen=True)
class Session:
    own_seal: Seal
    """Around offbench's own interpreter, for the estimators."""
    devices: list[str]
    rehearsal: bool
    elsewhere: Callable[[list[Job], Seal], list[Record]] | None = None
    """Carries jobs out in place of this machine."""
    stacks_on: str | None = None
    """The kind of device that the jobs will have there."""

    def complete(
        self, results: Path, attempts: list[Attempt], seeds: Sequence[int]
    ) -> dict[RunFolder, Record]:
        """In order. A run that is still under way elsewhere is left out."""
        runs = [[RunFolder(results, attempt, seed) for seed in seeds] for attempt in attempts]
        records: list[Record] = []
        jobs: list[Job] = []
        for attempt, own in zip(attempts, runs, strict=True):
            finished = {run: run.final_record() for run in own}
            records += filter(None, finished.values())
            pending = [run for run in own if not finished[run]]
            if repeated := len(own) - len(pending):
                console.print(
                    f"{attempt.label} on {attempt.task.id}: {repeated} of {len(own)} runs "
                    "are on record already."
                )
            if not pending:
                continue
            check_simulator(attempt.task, attempt.data.load())
            # An attempt that has been scored or begun has been through this before.
            is_new = pending == own and not any(run.is_announced() for run in pending)
            if self.rehearsal and is_new and (failed := self._rehearse(pending)):
                records += failed
                continue
            for run in pending:
                run.announce()
            jobs += (
                [pending]
                if attempt.agent.trains_many(self.stacks_on or self.devices[0])
                else [[run] for run in pending]
            )
        if jobs:
            local = machine.placements(len(jobs), self.devices)
            records += (
                self.elsewhere(jobs, self.own_seal)
                if self.elsewhere
                else run_jobs(jobs, self.own_seal, local)
            )
        by_key = {record.key: record for record in records}
        return {run: by_key[run.key] for own in runs for run in own if run.key in by_key}

    def _rehearse(self, runs: Job) -> list[Record]:
        try:
            rehearse(runs[0].attempt, machine.placements(1, self.devices)[0])
        except AgentError as error:
            return [runner.record_failure(run, "rehearsal", error) for run in runs]
        return []
