"""What `evaluate` prints when it has finished."""

from pathlib import Path

from tabulate import tabulate

from offbench.board.tables import as_text
from offbench.progress import console
from offbench.record import Estimate, Record
from offbench.workflows import report
from offbench.workflows.selection import Outcome


def _number(value: float | None, form: str) -> str:
    return "–" if value is None else format(value, form)


def report_failures(records: list[Record]) -> None:
    seeds: dict[tuple[str, str], list[str]] = {}
    for record in records:
        if record.error is not None:
            seeds.setdefault((f"{record.agent} failed on {record.task}", record.error), []).append(
                str(record.seed)
            )
    for (what, error), failed in seeds.items():
        console.print(f"\n{what}, seed {', '.join(failed)}:\n{error}")


def _row(record: Record) -> dict[str, str]:
    score, train = record.score, record.train
    cells = {
        "score": "failed" if record.error else _number(score.normalized if score else None, ".1f"),
        "return": _number(score.value if score else None, ".2f"),
        "discounted": _number(score.discounted_return if score else None, ".2f"),
        "train s": _number(train.seconds if train else None, ".1f"),
        "updates/s": _number(train.updates_per_second if train else None, ",.0f"),
    }
    return {name: cell for name, cell in cells.items() if score or cell != "–"}


def _estimates(record: Record) -> dict[str, str]:
    cells = {
        name: f"{estimate.value:z.2f}" if estimate.trusted else f"({estimate.value:z.2f})"
        for name, estimate in record.ope.items()
        if isinstance(estimate, Estimate)
    }
    if record.score and isinstance(fqe := record.ope.get("fqe"), Estimate):
        cells["fqe error"] = f"{fqe.value - record.score.discounted_return:+z.2f}"
    return cells | ({"verdict": record.verdict.answer} if record.verdict else {})


def _remarks(record: Record) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for name, estimate in record.ope.items():
        if not isinstance(estimate, Estimate):
            reasons.setdefault(estimate.unavailable, []).append(name)
    remarks = [f"No {', '.join(names)} on {record.task}, since {why}." for why, names in reasons.items()]
    if any(isinstance(estimate, Estimate) and not estimate.trusted for estimate in record.ope.values()):
        remarks.append("An estimate in parentheses is not trusted. The record lists its doubts.")
    if record.score and record.score.normalized is None:
        remarks.append(f"{record.task} has no reference returns, so there is only its raw return.")
    if record.score and record.score.metric != "return":
        remarks.append(f"The score on {record.task} is the {record.score.metric}, in per cent.")
    if record.task_kind == "unlisted" and record.score:
        remarks.append(f"{record.task} has no entry in the registry, so it is not ranked.")
    if record.development and record.score:
        remarks.append(f"{record.steps:,} steps make a development run, which is not ranked.")
    if record.attempt > 1 and record.score:
        remarks.append(f"This is attempt {record.attempt} on {record.task}. Earlier records stay.")
    return remarks


def print_table(outcome: Outcome, results: Path) -> None:
    records = outcome.records
    for agent in dict.fromkeys(record.agent for record in records):
        print(f"\n{agent}")
        for cells in (_row, _estimates):
            rows = [
                {"task": r.task, "seed": r.seed, **cells(r)} for r in records if r.agent == agent and cells(r)
            ]
            if rows:
                aligned = ["left"] + ["right"] * (len({name for row in rows for name in row}) - 1)
                print(tabulate(rows, "keys", disable_numparse=True, missingval="–", colalign=aligned) + "\n")
    for remark in dict.fromkeys(remark for record in records for remark in _remarks(record)):
        print(remark)
    chosen = [record for record in records if record.selection]
    for task, selection in {(r.task, r.agent): (r.task, r.selection) for r in chosen}.values():
        assert selection is not None
        print(f"\nThe choice on {task}, by held-out estimates:\n{as_text(report.candidates(selection))}\n")
    print(f"Records: {results}")
    for path in outcome.reports:
        print(f"Report:  {results / path.relative_to(results.expanduser().resolve())}")
    if len(single := chosen or records) == 1 and single[0].policy and (results / single[0].policy).exists():
        print(f"Policy:  {results / single[0].policy}")
