"""Take runs from wherever they stand to their records: train, freeze, estimate, score."""

import json
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from offbench.data.spaces import describe
from offbench.errors import AgentError, KilledError
from offbench.files import remove
from offbench.harness import frozen, machine, rollout
from offbench.harness.estimation import estimate
from offbench.harness.plan import Placement
from offbench.harness.results import RunFolder
from offbench.harness.seal.process import Seal
from offbench.harness.sealed_policy import sealed_policy
from offbench.harness.training import Log, train
from offbench.progress import console
from offbench.record import Hashes, Record, Score, Stage

HELD_LINES = 1000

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
                if not isinstance(error, KilledError):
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
    for run, trained, earlier in zip(runs, results, spent, strict=True):
        training = trained.training.model_copy(update={"seconds": trained.training.seconds + earlier})
        run.advance(config=trained.config, training=training, versions=trained.versions)


def _freeze(run: RunFolder) -> None:
    attempt, progress = run.attempt, run.progress()
    if progress.policy_hash is None or not run.policy.exists():
        data, words = attempt.data.load(), attempt.task.vocabulary
        policy_hash = frozen.freeze(
            attempt.agent,
            run.work / "state",
            run.policy,
            task=attempt.task.id,
            seed=run.seed,
            config=progress.config,
            observation_space=describe(data.observation_space),
            action_space=describe(data.action_space),
            vocabulary=words and words.model_dump(),
        )
        run.advance(policy_hash=policy_hash)
    remove(run.work)
    frozen.verify(run.policy)


def _evaluate(run: RunFolder, own_seal: Seal, placement: Placement, report: Report) -> Record:
    attempt = run.attempt
    stage: Stage = "training"
    # What the policy prints in the simulator waits for the record: before that, it would be a look for free.
    printed: deque[str] = deque(maxlen=HELD_LINES)
    try:
        _freeze(run)
        stage = "estimation"
        if run.progress().ope is None:
            report("estimating", 0, 1)
            found = estimate(
                attempt, own_seal, run.policy, run.seed, placement, lambda *done: report("estimating", *done)
            )
            run.advance(**found)
        if attempt.task.simulator is None:
            return _record(run, status="ok")
        stage = "loading"
        report("in the simulator", 0, 1)
        # A new process: the score does not depend on what the estimators asked, or on whether they ran.
        with sealed_policy(attempt, run.policy, placement.device, printed.append) as policy:
            stage = "simulator"
            seeds = rollout.episode_seeds(attempt.task, run.seed, attempt.development)
            score = rollout.roll_out(
                attempt.task,
                policy,
                seeds,
                run.journal,
                lambda *done: report("in the simulator", *done),
                placement.threads,
            )
    except AgentError as error:
        # The journal holds a rollout to what it has done, so one that was killed may go on.
        record = record_failure(
            run, "loading" if stage == "simulator" and isinstance(error, KilledError) else stage, error
        )
        if stage == "training":
            run.forget_training()
    else:
        record = _record(run, status="ok", score=score)
        remove(run.journal)
    for line in printed:
        console.print(line)
    return record


def record_failure(run: RunFolder, stage: Stage, error: AgentError) -> Record:
    return _record(run, status="failed", failed_in=stage, error=str(error))


def _record(run: RunFolder, score: Score | None = None, **outcome: Any) -> Record:
    attempt, progress = run.attempt, run.progress()
    reference, whole, credits = (
        attempt.task.reference,
        attempt.whole or attempt.data,
        attempt.agent.submission.credits(),
    )
    if attempt.selection:
        earlier = credits["tuning"]
        swept = f"By OPE alone, among {len(attempt.selection.candidates)} configs"
        credits["tuning"] = (
            swept if earlier.lower() in ("", "none") else f"{earlier}. Then {swept[0].lower()}{swept[1:]}"
        )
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
        "data_score": rollout.data_score(attempt.task, whole.load()),
        "ope": progress.ope or {},
        "verdict": progress.verdict,
        "held_out": attempt.held_out is not None,
        "selection": attempt.selection,
        "train": progress.training,
        "config": attempt.config if progress.config is None else progress.config,
        "submission": credits,
        "key": run.key,
        "hashes": Hashes(
            agent=attempt.agent.hash,
            source=attempt.agent.own_hash,
            engine=attempt.agent.engine_hash,
            data=whole.fingerprint,
            policy=progress.policy_hash,
            attempt=attempt.hash,
        ),
        "policy": run.policy.relative_to(run.results).as_posix() if progress.policy_hash else None,
        "commit": machine.commit(),
        "versions": progress.versions | machine.versions(),
        "hardware": machine.hardware(progress.device not in (None, "cpu")),
    }
    return run.write_record(lambda number: Record.model_validate(fields | outcome | {"attempt": number}))
