"""Would off-policy evaluation have told you? Each estimator against the simulator, on one task."""

from collections import Counter

from offbench.board.tables import Figure, Line, number
from offbench.ope import ESTIMATORS, metrics
from offbench.record import Estimate, Record, Score

Pairs = list[tuple[Estimate, Score]]
SUMMARY_COLUMNS = ("Its pick scores", "Its trusted pick", "Spearman, score", "Trusted", "Covered")


def pairs(records: list[Record]) -> dict[str, Pairs]:
    """For each estimator, the policies that have both an estimate and a score."""
    found: dict[str, Pairs] = {name: [] for name in ESTIMATORS}
    for record in records:
        for name, estimate in record.ope.items():
            if record.score and name in found and isinstance(estimate, Estimate):
                found[name].append((estimate, record.score))
    return {name: each for name, each in found.items() if len(each) > 1}


def _pick(each: Pairs) -> Figure:
    return number(
        metrics.best_of_top([e.value for e, _ in each], [s.points for _, s in each]) if each else None
    )


def _covers(estimate: Estimate, truth: float) -> bool:
    # An exact estimate has an interval of no width, and differs from the truth by rounding.
    slack = 1e-6 * abs(truth)
    return estimate.low - slack <= truth <= estimate.high + slack


def comparison(name: str, each: Pairs) -> Line:
    values, truths = [e.value for e, _ in each], [s.discounted_return for _, s in each]
    line: Line = {"Estimator": name, "Policies": number(len(each), "d")}
    line["Error"] = number(metrics.absolute_error(values, truths), ".2f")
    for suffix, against in (("", truths), (", score", [s.points for _, s in each])):
        line[f"Spearman{suffix}"] = number(metrics.rank_correlation(values, against), "z.2f")
        line |= {f"Regret@{k}{suffix}": number(metrics.regret(values, against, k), ".2f") for k in (1, 5)}
    trusted = [(e, s) for e, s in each if e.trusted]
    covered = sum(_covers(e, s.discounted_return) for e, s in trusted)
    return line | {
        "Its pick scores": _pick(each),
        "Its trusted pick": _pick(trusted),
        "Trusted": number(len(trusted), "d"),
        "Covered": number(covered if trusted else None, "d"),
    }


def summary(tasks: dict[str, Pairs]) -> list[Line]:
    """Of `fqe`, which applies to the most logs."""
    lines: list[Line] = []
    for task, each in tasks.items():
        found, best = comparison("fqe", each), number(max(score.points for _, score in each))
        line = {"Task": task, "Policies": found["Policies"], "The best scores": best}
        lines.append(line | {name: found[name] for name in SUMMARY_COLUMNS})
    return lines


def verdicts(records: list[Record]) -> str | None:
    tally: Counter[str] = Counter()
    for record in records:
        if record.score and (verdict := record.verdict):
            gain = record.score.discounted_return - (verdict.behaviour.value if verdict.behaviour else 0)
            sign = {"better": 1, "worse": -1}.get(verdict.answer)
            tally["silent" if sign is None else "right" if sign * gain > 0 else "wrong"] += 1
    if not tally:
        return None
    return (
        f"Of {tally.total():,} verdicts, the simulator confirms {tally['right']:,} and contradicts "
        f"{tally['wrong']:,}; {tally['silent']:,} say that the data can't tell."
    )
