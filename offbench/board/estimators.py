"""Would off-policy evaluation have told you? Each estimator against the simulator, on one task."""

from collections import Counter

from offbench.board.tables import Line, number
from offbench.ope import ESTIMATORS, metrics
from offbench.record import Estimate, Record, Score


def pairs(records: list[Record]) -> dict[str, list[tuple[Estimate, Score]]]:
    """For each estimator, the policies that have both an estimate and a score."""
    found: dict[str, list[tuple[Estimate, Score]]] = {name: [] for name in ESTIMATORS}
    for record in records:
        for name, estimate in record.ope.items():
            if record.score and name in found and isinstance(estimate, Estimate):
                found[name].append((estimate, record.score))
    return {name: each for name, each in found.items() if len(each) > 1}


def comparison(found: dict[str, list[tuple[Estimate, Score]]]) -> list[Line]:
    lines = []
    for name, each in found.items():
        values, truths = [e.value for e, _ in each], [s.discounted_return for _, s in each]
        scores = [s.points for _, s in each]
        line: Line = {"Estimator": name, "Policies": number(len(each), "d")}
        line["Error"] = number(metrics.absolute_error(values, truths), ".2f")
        for suffix, against in (("", truths), (", score", scores)):
            line[f"Spearman{suffix}"] = number(metrics.rank_correlation(values, against), "z.2f")
            line |= {f"Regret@{k}{suffix}": number(metrics.regret(values, against, k), ".2f") for k in (1, 5)}
        line["Its pick scores"] = number(metrics.best_of_top(values, scores))
        lines.append(line | {"Trusted": number(sum(e.trusted for e, _ in each), "d")})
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
