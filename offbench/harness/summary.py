"""What `evaluate` prints when it has finished."""

from pathlib import Path

from tabulate import tabulate

from offbench.progress import console
from offbench.record import Estimate, Record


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


def _row(record: Record, estimators: list[str]) -> list[str]:
    score = record.score
    cells = [record.task, str(record.seed)]
    if score is None:
        cells += ["failed" if record.error else "–", "–", "–"]
    else:
        cells += [_number(score.normalized, ".1f"), f"{score.value:.2f}", f"{score.discounted_return:.2f}"]
    for name in estimators:
        estimate = record.ope.get(name)
        value = estimate.value if isinstance(estimate, Estimate) else None
        error = value - score.discounted_return if value is not None and score else None
        cells += [_number(value, ".2f"), _number(error, "+z.2f")]
    if record.train is None:
        return [*cells, "–", "–"]
    return [*cells, f"{record.train.seconds:.1f}", _number(record.train.updates_per_second, ",.0f")]


def _remarks(record: Record) -> list[str]:
    remarks = []
    for name, estimate in record.ope.items():
        if not isinstance(estimate, Estimate):
            remarks.append(f"{name} is unavailable on {record.task}: {estimate.unavailable}.")
        elif (estimate.model_extra or {}).get("settled") is False:
            remarks.append(f"{name} had not settled on {record.task}, seed {record.seed}.")
    if record.score and record.score.normalized is None:
        remarks.append(f"{record.task} has no reference returns, so there is only its raw return.")
    if record.score and record.score.metric != "return":
        remarks.append(f"The score on {record.task} is the {record.score.metric}, in per cent.")
    if record.task_kind == "unlisted":
        remarks.append(f"{record.task} has no entry in the registry, so it is not ranked.")
    if record.development:
        remarks.append(f"{record.steps:,} steps make a development run, which is not ranked.")
    if record.attempt > 1:
        remarks.append(f"This is attempt {record.attempt} on {record.task}. Earlier records stay.")
    return remarks


def print_table(records: list[Record], results: Path) -> None:
    estimators = list(dict.fromkeys(name for record in records for name in record.ope))
    columns = ["task", "seed", "score", "return", "discounted"]
    columns += [*(column for name in estimators for column in (name, "error")), "train s", "updates/s"]
    rows = [_row(record, estimators) for record in records]
    aligned = ["left"] + ["right"] * (len(columns) - 1)
    print(f"\n{records[0].agent}\n{tabulate(rows, columns, disable_numparse=True, colalign=aligned)}\n")
    for remark in dict.fromkeys(remark for record in records for remark in _remarks(record)):
        print(remark)
    print(f"Records: {results}")
    if len(records) == 1 and records[0].policy and (results / records[0].policy).exists():
        print(f"Policy:  {results / records[0].policy}")
