"""Estimate a frozen policy's value from the data alone."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from offbench.data import Array
from offbench.errors import AgentError
from offbench.files import digest, files_digest, make_folder
from offbench.harness.plan import Attempt, Placement
from offbench.harness.seal.process import Seal, Worker
from offbench.harness.sealed_policy import SealedPolicy, sealed_policy
from offbench.harness.source import worker_library
from offbench.registry.starts import evaluation_starts
from offbench.worker.acting import checked_actions
from offbench.worker.wire import Message

ESTIMATOR_SECONDS = 3600


class _PolicyFaultError(Exception):
    """Carries the policy's error past the handling of the estimators' own."""


def _log_probs(policy: SealedPolicy, observations: Array, actions: Array) -> Message:
    """The simulator does not call this method, so a fault in it costs only the estimates that do."""
    try:
        return {"value": policy.log_prob(observations, actions)}
    except AgentError as error:
        return {"unavailable": f"the policy's log_prob() failed: {str(error).splitlines()[-1]}"}


def _relay(policy: SealedPolicy, attempt: Attempt) -> Callable[[Message], Message]:
    space = attempt.data.load().action_space

    def answer(query: Message) -> Message:
        observations: Any = query.get("observations")
        try:
            match query["method"]:
                case "act":
                    return {"value": checked_actions(policy.act(observations), len(observations), space)}
                case "log_prob":
                    return _log_probs(policy, observations, query["actions"])
                case "reset":
                    policy.reset(query["count"], query["seed"])
                case "observe":
                    policy.tell(query["rewards"])
        except AgentError as error:
            raise _PolicyFaultError(error) from None
        return {}

    return answer


def estimate(
    attempt: Attempt,
    own_seal: Seal,
    frozen: Path,
    seed: int,
    placement: Placement,
    report: Callable[[int, int], None],
) -> dict[str, Any]:
    """`ope` and `verdict`. A fault of the policy raises; one of the estimators makes them unavailable."""
    if not attempt.estimators:
        return {"ope": {}}
    data = attempt.held_out or attempt.data
    cache = replace(attempt, seal=own_seal).compile_cache("estimators")
    models = make_folder(cache / digest([files_digest(worker_library()), data.fingerprint])[:24])
    # In a worker, because PyTorch's generator and thread count are global and seeds run side by side.
    # It runs under offbench's own interpreter, and no agent code gets near it or its caches.
    with (
        Worker(
            own_seal,
            {},
            read=[data.folder],
            compile_cache=cache,
            threads=placement.threads,
            gpu=placement.device != "cpu",
        ) as worker,
        sealed_policy(attempt, frozen, placement.device) as policy,
    ):
        try:
            found = worker.call(
                "estimate",
                ESTIMATOR_SECONDS,
                lambda log: report(log["step"], log["metrics"]["total"]),
                _relay(policy, attempt),
                data=str(data.folder),
                cache=str(models),
                optional_methods=policy.optional_methods,
                estimators=attempt.estimators,
                discount=attempt.task.discount,
                starts=evaluation_starts(attempt.task, data.load()),
                held_out=attempt.held_out is not None,
                seed=seed,
                device=placement.device,
            )
        except _PolicyFaultError as fault:
            raise fault.args[0] from None
        except AgentError as error:
            failed = {"unavailable": f"the estimator failed: {str(error).splitlines()[-1]}"}
            return {"ope": dict.fromkeys(attempt.estimators, failed)}
    return {"ope": found["estimates"], "verdict": found["verdict"], "departures": found["departures"]}
