"""The lines of the leaderboard's tables."""

import math
import statistics
from collections.abc import Sequence

from offbench.board import stats
from offbench.board.provenance import Provenance, tuning
from offbench.board.standings import Row, sample
from offbench.board.tables import Figure, Line, markdown, number
from offbench.record import Estimate, Record


def _mean(values: Sequence[float | None]) -> float | None:
    """Of all the values or none: a mean over those that happen to exist would flatter."""
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known and len(known) == len(values) else None


def _hardware(record: Record) -> str:
    gpus = record.hardware.get("gpus")
    if record.train is None or record.train.device != "cpu":
        return str(gpus[0]) if isinstance(gpus, list) and gpus else ""
    return f"{record.hardware.get('cpu')} ×{record.train.threads}"


def seconds(rows: list[Row]) -> float | None:
    return _mean([record.train.seconds for row in rows for record in row.records if record.train])


def facts(rows: list[Row], seeds: int, provenance: Provenance) -> Line:
    """What it cost and where it comes from."""
    records = [record for row in rows for record in row.records]
    failures = sum(row.failures for row in rows)
    remarks = ["few"] * (seeds < stats.FEW_SEEDS) + [f"{failures} failed"] * bool(failures)

    def distinct(values: list[str]) -> str:
        return "; ".join(sorted(set(filter(None, values))))

    return {
        "Seeds": Figure(", ".join([str(seeds), *remarks]), {"": seeds, " failed": failures}),
        "Train s": number(seconds(rows), ",.1f" if (seconds(rows) or 0) < 10 else ",.0f"),
        "Hardware": distinct([_hardware(record) for record in records]),
        "Parameters": number(_mean([record.train.parameters for record in records if record.train]), ",.0f"),
        "Tuning": distinct([tuning(row.first.submission.get("tuning")) or "not stated" for row in rows]),
        "Status": distinct([provenance.status(row) for row in rows]),
    }


def score(row: Row) -> Figure:
    if not (row.scores or row.failures) or row.first.reference is None:
        return number(None)
    mean, spread = float(row.points.mean()), float(row.points.std(ddof=1)) if len(row.records) > 1 else None
    return Figure(f"{mean:z.1f}" + ("" if spread is None else f" ± {spread:.1f}"), {"": mean, " SD": spread})


def about(rows: list[Row]) -> str:
    """What to know before reading a task's scores."""
    said = []
    if logged := rows[0].first.data_score:
        normalized = "" if logged.normalized is None else f", a score of {logged.normalized:z.1f}"
        said.append(f"The log's own episodes return {logged.value:z,.2f}{normalized}.")
    if (metric := next((score.metric for row in rows for score in row.scores), "return")) != "return":
        said.append(f"The score is the {markdown(metric)}, in per cent.")
    if (
        rows[0].first.reference
        and (typical := math.sqrt(statistics.median(row.luck for row in rows))) >= 0.05
    ):
        said.append(
            f"The luck of its episodes moves a run's score by about {typical:.1f} (one standard error)."
        )
    return " ".join(said)


def of_agent(record: Record) -> Line:
    line: Line = {"Agent": record.agent}
    for name in ("description", "authors", "paper", "code", "tuning"):
        value = record.submission.get(name, "")
        line[name.title()] = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return line


def of_task(rows: list[Row], provenance: Provenance) -> list[Line]:
    ranks = stats.ranks([sample([row]) for row in rows if not row.unranked_because])
    lines = []
    for row, rank in zip(rows, ranks + [""] * len(rows), strict=False):
        estimates = [record.ope.get("fqe") for record in row.records if record.status == "ok"]
        line: Line = {
            "Rank": rank,
            "Agent": row.first.agent,
            "Score": score(row),
            "Return": number(_mean([each.value for each in row.scores]), "z,.2f"),
            "Discounted": number(_mean([each.discounted_return for each in row.scores]), "z.2f"),
            "FQE": number(_mean([e.value if isinstance(e, Estimate) else None for e in estimates]), "z.2f"),
            "Attempt": number(row.first.attempt, "d"),
        }
        lines.append(
            line | facts([row], len(row.records), provenance) | {"Not ranked": row.unranked_because or ""}
        )
    return lines
