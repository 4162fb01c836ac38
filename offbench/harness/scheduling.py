"""Run jobs side by side, with a progress bar each, and stop them all together."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import SimpleQueue

from offbench.harness import runner
from offbench.harness.plan import Placement
from offbench.harness.results import RunFolder
from offbench.harness.seal.process import Cancelled, Seal
from offbench.progress import bars, console
from offbench.record import Record


def run_jobs(jobs: list[list[RunFolder]], own_seal: Seal, placements: list[Placement]) -> list[Record]:
    free: SimpleQueue[Placement] = SimpleQueue()
    for placement in placements:
        free.put(placement)

    def run_job(runs: list[RunFolder]) -> list[Record]:
        attempt = runs[0].attempt
        label = f"{attempt.label} on {attempt.task.id}, seed {', '.join(str(run.seed) for run in runs)}"
        bar, shown = progress.add_task(label, total=None), ""

        def report(stage: str, done: int, total: int) -> None:
            nonlocal shown
            if own_seal.cancelled.is_set():
                raise Cancelled
            if progress.disable and stage != shown:
                console.print(f"{label}: {stage}")
            shown = stage
            progress.update(bar, description=f"{label}: {stage}", completed=done, total=total)

        placement = free.get()
        try:
            return runner.complete(runs, own_seal, placement, report)
        finally:
            free.put(placement)
            progress.remove_task(bar)

    # Threads do: the work is in the workers' processes.
    with bars() as progress:
        pool = ThreadPoolExecutor(len(placements))
        try:
            futures = [pool.submit(run_job, runs) for runs in jobs]
            return [record for future in as_completed(futures) for record in future.result()]
        except BaseException:
            own_seal.cancelled.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
