"""Estimate a frozen policy's value from the data alone."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from offbench import ope
from offbench.errors import AgentError
from offbench.harness.plan import Attempt, Placement
from offbench.harness.seal.process import Seal, Worker
from offbench.harness.sealed_policy import sealed_policy

ESTIMATOR_SECONDS = 3600


def estimate(
    attempt: Attempt,
    own_seal: Seal,
    frozen: Path,
    seed: int,
    placement: Placement,
    report: Callable[[int, int], None],
) -> dict[str, ope.Estimate]:
    """A fault of the policy raises; one of an estimator makes that estimate unavailable."""
    if not attempt.estimators:
        return {}
    with sealed_policy(attempt, frozen, placement.device) as policy:
        if policy.depends_on_history:
            return {name: ope.unavailable(ope.HISTORY_REASON) for name in attempt.estimators}
        answers = ope.ask(attempt.data.load(), policy, seed)
    # In a worker, because PyTorch's generator and thread count are global and seeds run side by side.
    # It runs under offbench's own interpreter, and no agent code gets near it or its compile cache.
    estimates = {}
    for name in attempt.estimators:
        worker = Worker(
            own_seal,
            {},
            read=[attempt.data.folder],
            compile_cache=replace(attempt, seal=own_seal).compile_cache("estimators"),
            threads=placement.threads,
            gpu=placement.device != "cpu",
        )
        try:
            with worker:
                estimates[name] = worker.call(
                    "estimate",
                    ESTIMATOR_SECONDS,
                    lambda log: report(log["step"], log["metrics"]["total"]),
                    name=name,
                    data=str(attempt.data.folder),
                    run={"discount": attempt.task.discount, "seed": seed, "device": placement.device},
                    **vars(answers),
                )["estimate"]
        except AgentError as error:
            estimates[name] = ope.unavailable(f"the estimator failed: {str(error).splitlines()[-1]}")
    return estimates
