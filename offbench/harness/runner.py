"""Take runs from wherever they stand to their records: train, freeze, estimate, score."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from offbench.data.spaces import describe
from offbench.errors import AgentError
from offbench.files import remove
from offbench.harness import frozen, machine, rollout
from offbench.harness.estimation import estimate
from offbench.harness.plan import Placement
from offbench.harness.results import RunFolder
from offbench.harness.seal.process import Seal
from offbench.harness.sealed_policy import sealed_policy
from offbench.harness.training import Log, train
from offbench.record import Hashes, Record, Score, Stage

Report = Callable[[str, int, int], None]
"""Gets a stage's name, and how much of how much is done. It may raise to stop the run."""


def complete(runs: list[RunFolder], own_seal: Seal, placement: Placement, report: Report) -> list[Record]:
    """`runs` are seeds of one attempt, to be trained together."""
    with ExitStack() as stack:
        for run in runs:
            stack.enter_context(run.locked(lambda: report("waiting for another command", 0, 1)))
        records = {run: record for run in runs if (record := run.final_record())}
        untrained = [run for run in runs if run not in records and not run.is_trained()]
        try:
            if untrained:
                _train(untrained, placement, report)
        except AgentError as error:
            for run in untrained:
                records[run] = record_failure(run, "training", error)
                run.forget_training()
        return [records.get(run) or _evaluate(run, own_seal, placement, report) for run in runs]


def _train(runs: list[RunFolder], offered: Placement, report: Report) -> None:
    attempt, begun = runs[0].attempt, runs[0].progress()
    # An interrupted run goes on as it began, so that it ends as an unbroken one would.
    same_kind = begun.device is not None and (begun.device == "cpu") == (offered.device == "cpu")
    placement = Placement(offered.device, begun.threads if same_kind and begun.threads else offered.threads)
    for run in runs:
        if not (same_kind and any(run.work.glob("checkpoints/*"))):
            run.forget_training()
        run.advance(device=placement.device, threads=placement.threads)
    spent = [run.seconds_spent() for run in runs]

    def on_log(log: Log) -> None:
        point = {"step": log.step, "seconds": spent[log.run] + log.seconds, "metrics": log.metrics}
        with runs[log.run].curve.open("a") as curve:
            curve.write(json.dumps(point) + "\n")
        report("training", log.step, attempt.steps)

    report("training", 0, attempt.steps)
    folders = {run.seed: run.work for run in runs}
    results = train(
        attempt, folders, placement, steps=attempt.steps, seconds=attempt.training_seconds, on_log=on_log
    )
    data = attempt.data.load()
    for run, trained, earlier in zip(runs, results, spent, strict=True):
        policy_hash = frozen.freeze(
            attempt.agent,
            trained.state,
            run.policy,
            task=attempt.task.id,
            seed=run.seed,
            config=trained.config,
            observation_space=describe(data.observation_space),
            action_space=describe(data.action_space),
        )
        training = trained.training.model_copy(update={"seconds": trained.training.seconds + earlier})
        run.advance(
            policy_hash=policy_hash, config=trained.config, training=training, versions=trained.versions
        )
        remove(run.work)


def _evaluate(run: RunFolder, own_seal: Seal, placement: Placement, report: Report) -> Record:
    attempt = run.attempt
    frozen.verify(run.policy)
    stage: Stage = "estimation"
    try:
        if run.progress().ope is None:
            report("estimating", 0, 1)
            estimates = estimate(
                attempt, own_seal, run.policy, run.seed, placement, lambda *done: report("estimating", *done)
            )
            run.advance(ope=estimates)
        if attempt.task.simulator is None:
            return _record(run, status="ok")
        stage = "loading"
        report("in the simulator", 0, 1)
        # A new process: the score does not depend on what the estimators asked, or on whether they ran.
        with sealed_policy(attempt, run.policy, placement.device) as policy:
            stage = "simulator"
            seeds = rollout.episode_seeds(attempt.task, run.seed, attempt.development)
            score = rollout.roll_out(
                attempt.task, policy, seeds, lambda *done: report("in the simulator", *done)
            )
    except AgentError as error:
        return record_failure(run, stage, error)
    return _record(run, status="ok", score=score)


def record_failure(run: RunFolder, stage: Stage, error: AgentError) -> Record:
    return _record(run, status="failed", failed_in=stage, error=str(error))


def _record(run: RunFolder, score: Score | None = None, **outcome: Any) -> Record:
    attempt, progress = run.attempt, run.progress()
    reference = attempt.task.reference
    fields = {
        "agent": attempt.agent.name,
        "task": attempt.task.id,
        "task_kind": attempt.task.kind,
        "reference": reference and (reference.random, reference.expert),
        "seed": run.seed,
        "track": attempt.track,
        "steps": attempt.steps,
        "development": attempt.development,
        "isolation": attempt.isolation,
        "score": score,
        "data_score": rollout.data_score(attempt.task, attempt.data.load()),
        "ope": progress.ope or {},
        "train": progress.training,
        "config": attempt.config if progress.config is None else progress.config,
        "submission": attempt.agent.submission.credits(),
        "key": run.key,
        "hashes": Hashes(
            agent=attempt.agent.hash,
            engine=attempt.agent.engine_hash,
            data=attempt.data.fingerprint,
            policy=progress.policy_hash,
            attempt=attempt.hash,
        ),
        "policy": run.policy.relative_to(run.results).as_posix() if progress.policy_hash else None,
        "versions": progress.versions | machine.versions(),
        "hardware": machine.hardware(progress.device not in (None, "cpu")),
    }
    return run.write_record(lambda number: Record.model_validate(fields | outcome | {"attempt": number}))
