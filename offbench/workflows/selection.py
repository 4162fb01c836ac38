"""Choose among candidates by off-policy estimates alone, without letting the choice flatter the chosen one.

Candidates train on most of the log, and are compared on one half of the rest. With a simulator, the chosen
settings are then trained on the whole log and scored, and no others are. Without one, the chosen policy is
estimated afresh on the other half.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from offbench.errors import InputError
from offbench.harness import machine
from offbench.harness.estimation import estimate
from offbench.harness.plan import Attempt
from offbench.harness.results import RunFolder, open_results
from offbench.harness.session import Session
from offbench.progress import bar, console
from offbench.record import Candidate, Estimate, Record, Selection
from offbench.registry.splits import MIN_EPISODES, Split, split
from offbench.workflows import report

Runs = dict[RunFolder, Record]


@dataclass
class Outcome:
    records: list[Record] = field(default_factory=list)
    reports: list[Path] = field(default_factory=list)


def _held_out(group: list[Attempt]) -> tuple[list[Attempt], Split | None]:
    task, parts = group[0].task, split(group[0].task, group[0].data)
    if parts is None:
        if any(attempt.swept for attempt in group):
            raise InputError(
                f"A choice needs episodes to hold out, and {task.id} has fewer than {MIN_EPISODES}."
            )
        console.print(f"{task.id} has too few episodes to hold any out, so its estimates may flatter.")
        return group, None
    held_out = parts.choosing if _is_choice(group) else parts.held_out
    task = task.model_copy(
        update={
            "simulator": None,
            "listed": False,
            "no_simulator_because": task.no_simulator_because or "a sweep does not use it",
        }
    )
    return [replace(a, task=task, data=parts.training, held_out=held_out, whole=a.data) for a in group], parts


def _is_choice(group: list[Attempt]) -> bool:
    return len(group) > 1 and "fqe" in group[0].estimators


def _found(record: Record, name: str) -> Estimate | None:
    return found if isinstance(found := record.ope.get(name), Estimate) else None


def choose(runs: Runs) -> tuple[RunFolder, Selection] | None:
    """By `wdr` where all candidates' can be trusted, or else by `fqe`; trusted estimates go before others."""
    trained = [record for record in runs.values() if record.status == "ok"]
    name = "wdr" if all((found := _found(record, "wdr")) and found.trusted for record in trained) else "fqe"
    seeds: dict[str, list[RunFolder]] = {}
    for run in runs:
        seeds.setdefault(run.attempt.hash, []).append(run)
    ranked = []
    for own in seeds.values():
        attempt, estimates = own[0].attempt, [_found(runs[run], name) for run in own]
        known = [each for each in estimates if each] if all(estimates) else []
        candidate = Candidate(
            agent=attempt.agent.name,
            settings={key: attempt.config[key] for key in attempt.swept},
            estimate=statistics.fmean(each.value for each in known) if known else None,
            trusted=bool(known) and all(each.trusted for each in known),
        )
        ranked.append((candidate, own[max(range(len(known)), key=lambda n: known[n].value, default=0)]))
    ranked.sort(key=lambda pair: (pair[0].estimate is None, not pair[0].trusted, -(pair[0].estimate or 0)))
    if ranked[0][0].estimate is None:
        console.print(f"No candidate has an estimate on {ranked[0][1].attempt.task.id}, so none is chosen.")
        return None
    return ranked[0][1], Selection(by=name, candidates=[candidate for candidate, _ in ranked])


def _judge(session: Session, run: RunFolder, parts: Split) -> dict[str, Any]:
    if (judged := run.progress().judged) is None:
        with bar(
            f"{run.attempt.agent.name}, the choice: estimating on episodes that had no part in it"
        ) as update:
            placement = machine.placements(1, session.devices)[0]
            judged = estimate(
                replace(run.attempt, held_out=parts.judging),
                session.own_seal,
                run.policy,
                run.seed,
                placement,
                update,
            )
        run.advance(judged=judged)
    return judged


def _conclude(session: Session, runs: Runs, parts: Split | None, is_choice: bool) -> Path | None:
    """For a log with no simulator: settle on a policy, and write its report."""
    picked = choose(runs) if is_choice else None
    run = picked[0] if picked else next((run for run in runs if runs[run].ope), None)
    if run is None:
        return None
    departures, estimated_on = run.progress().departures, run.attempt.held_out
    if picked and parts:
        judged, estimated_on = _judge(session, run, parts), parts.judging
        fields = runs[run].as_json() | {
            "ope": judged["ope"],
            "verdict": judged.get("verdict"),
            "selection": picked[1],
        }
        runs[run] = run.write_record(lambda number: Record.model_validate(fields | {"attempt": number}))
        departures = judged.get("departures", [])
    return report.write(run, runs[run], departures, estimated_on)


def _as_first_estimated(run: RunFolder, record: Record) -> Record:
    """An earlier choice may have replaced its estimates with those of the other half."""
    if record.selection is None or (progress := run.progress()).ope is None:
        return record
    return Record.model_validate(
        record.as_json() | {"ope": progress.ope, "verdict": progress.verdict, "selection": None}
    )


def carry_out(session: Session, results: Path, attempts: list[Attempt], seeds: Sequence[int]) -> Outcome:
    outcome, scored = Outcome(), list[Attempt]()
    groups: dict[tuple[str, str | None], list[Attempt]] = {}
    for attempt in attempts:
        if attempt.task.simulator and not attempt.swept:
            scored.append(attempt)
        else:
            groups.setdefault(
                (attempt.task.id, attempt.agent.name if attempt.task.simulator else None), []
            ).append(attempt)
    prepared = {key: _held_out(group) for key, group in groups.items()}
    runs: Runs = {}
    for is_sweep in {agent is not None for _, agent in groups}:
        # A sweep's candidates are not entries, so their records stay out of the leaderboard's sight.
        folder = open_results(results / ".runs" / "sweeps") if is_sweep else results
        members = [
            a for (_, agent), (group, _) in prepared.items() if (agent is not None) == is_sweep for a in group
        ]
        runs |= session.complete(folder, members, seeds)

    for key, (group, parts) in prepared.items():
        own = {
            run: _as_first_estimated(run, r)
            for run, r in runs.items()
            if any(run.attempt is a for a in group)
        }
        if len(own) < len(group) * len(seeds):
            continue
        if key[1] is None:
            outcome.reports += filter(
                None, [_conclude(session, own, parts, bool(parts) and _is_choice(group))]
            )
            outcome.records += own.values()
        elif picked := choose(own):
            original = next(a for a in groups[key] if a.config == picked[0].attempt.config)
            scored.append(replace(original, selection=picked[1]))
        else:
            outcome.records += own.values()
    for run, record in session.complete(results, scored, seeds).items():
        # The chosen settings may be on record from before the sweep.
        outcome.records.append(
            record.model_copy(update={"selection": record.selection or run.attempt.selection})
        )
    return outcome
