"""The report on a policy for a log with no simulator: its worth, how sure that is, and what it changes."""

from pathlib import Path
from typing import Any

import numpy as np

from offbench.board import plots, tables
from offbench.board.tables import Line, markdown, number
from offbench.files import write_text
from offbench.harness.results import RunFolder
from offbench.ope.finding import Interval
from offbench.record import Estimate, Record, Selection
from offbench.registry import Cached
from offbench.tables.vocabulary import Vocabulary

ANSWERS = {
    "better": "The policy is better than the logged behaviour",
    "worse": "The policy is worse than the logged behaviour",
}
FORM = "z,.4g"


def candidates(selection: Selection) -> list[Line]:
    return [
        {
            "Agent": each.agent,
            "Settings": " ".join(f"{name}={value}" for name, value in each.settings.items()),
            selection.by: number(each.estimate, FORM),
            "Trusted": "yes" if each.trusted else "no",
            "Chosen": "" if place else "yes",
        }
        for place, each in enumerate(selection.candidates)
    ]


def _estimates(record: Record) -> list[Line]:
    lines: list[Line] = []
    for name, found in record.ope.items():
        if not isinstance(found, Estimate):
            lines.append({"Estimator": name, "Trusted": f"unavailable, since {found.unavailable}"})
            continue
        more = found.model_extra or {}
        lines.append(
            {
                "Estimator": name,
                "Value, with 95% interval": tables.interval(
                    Interval(found.value, found.low, found.high), FORM
                ),
                "Effective episodes": number(more.get("ess"), ",.0f"),
                "Largest weight": number(more.get("max_weight"), ".3g"),
                "Actions outside the log": number(more.get("unsupported"), ".0%"),
                "Trusted": "yes" if found.trusted else f"no: {'; '.join(found.doubts)}",
            }
        )
    return sorted(lines, key=len, reverse=True)


def _action(value: Any, words: Vocabulary | None) -> str:
    if words and words.choices:
        return " / ".join(map(str, words.choices[value - words.first_action]))
    return ", ".join(format(part, FORM) for part in np.ravel(value).tolist())


def departure_table(found: list[dict[str, Any]]) -> str:
    """The `departures` of `ope.evaluate`, as markdown."""
    return tables.as_markdown(_departures(found, None))


def _departures(found: list[dict[str, Any]], words: Vocabulary | None) -> list[Line]:
    lines: list[Line] = []
    for each in found:
        logged, chosen = _action(each["log_action"], words), _action(each["policy_action"], words)
        if "state" in each:
            line: Line = {"State": words.state_name(each["state"]) if words else str(each["state"])}
            line["Steps changed"] = number(each["share"], ".1%")
            for side, label, action in (("log", "Less of", logged), ("policy", "More of", chosen)):
                line |= {label: action, f"{label}, rows": number(each[f"{side}_rows"], ",d")}
                line[f"{label}, value"] = number(each[f"{side}_value"], FORM)
        else:
            name = words.feature_names()[each["feature"]] if words else f"observation {each['feature']}"
            span = dict.fromkeys(format(each[end], FORM) for end in ("from", "to"))
            line = {"Where": name, "Is": " to ".join(span), "Rows": number(each["rows"], ",d")}
            is_discrete = isinstance(each["log_action"], int)
            line |= {
                "Less of" if is_discrete else "The log's mean": logged,
                "More of" if is_discrete else "The policy's": chosen,
            }
            line["Change" if is_discrete else "Change, in SDs"] = number(
                each["gap"], ".0%" if is_discrete else ".2f"
            )
        lines.append(line)
    return lines


def _verdict(record: Record) -> list[str]:
    if (verdict := record.verdict) is None:
        return []
    answer = ANSWERS.get(verdict.answer, "The data can't tell whether the policy is better")
    parts = [f"**{answer}**: {markdown(verdict.reason)}."]
    if logged := verdict.behaviour:
        parts.append(
            f"The behaviour's own value is {tables.interval(Interval(**logged.model_dump()), FORM).shown}."
        )
    if verdict.lower_bound is not None:
        parts.append(
            "With 95% confidence, whatever the distribution of returns, the policy's is at least "
            f"{verdict.lower_bound:{FORM}}."
        )
    if verdict.basis and isinstance(basis := record.ope[verdict.basis], Estimate):
        parts.append(f"The interval leaves out {markdown(str((basis.model_extra or {}).get('omits')))}.")
    return [" ".join(parts)]


def write(
    run: RunFolder, record: Record, departures: list[dict[str, Any]], estimated_on: Cached | None
) -> Path:
    attempt, words = run.attempt, run.attempt.task.vocabulary
    folder = run.results / attempt.task.id / ("" if record.selection else record.agent)
    parts = [f"# {markdown(f'{record.agent} on {record.task}')}", *_verdict(record), "## Estimates"]
    source = "the episodes that it was trained on"
    if estimated_on:
        which = "later" if words and (words.in_time_order or words.is_process) else "other"
        source = f"{len(estimated_on.load().episode_starts):,} {which} episodes that had no part in making it"
    parts.append(
        f"A value is the sum of up to {attempt.task.horizon:,} rewards, discounted by "
        f"{attempt.task.discount:g}. The "
        f"policy, of seed {record.seed}, was trained on "
        f"{len(attempt.data.load().episode_starts):,} episodes. It is "
        f"estimated on {source}."
    )
    parts.append(tables.as_markdown(_estimates(record)))
    bars = (
        {"the behaviour": Interval(**record.verdict.behaviour.model_dump())}
        if record.verdict and record.verdict.behaviour
        else {}
    )
    found = {name: each for name, each in record.ope.items() if isinstance(each, Estimate)}
    shown = {name: each for name, each in found.items() if each.trusted or name == "fqe"}
    bars |= {
        name + " (doubted)" * (not e.trusted): Interval(e.value, e.low, e.high) for name, e in shown.items()
    }
    pictures = (
        {"estimates": plots.intervals("The behaviour and the policy", {"Value, with 95% interval": bars})}
        if bars
        else {}
    )
    parts += ["![Estimates with their intervals](estimates.svg)"] * bool(bars)
    if departures:
        lines = _departures(departures, words)
        unit = (
            "the share of steps with another action"
            if "More of" in lines[0]
            else "in standard deviations of the action"
        )
        labels = [f"{line.get('State') or line['Where']} {line.get('Is', '')}".strip() for line in lines]
        sizes = [each["gap" if "gap" in each else "share"] for each in departures]
        pictures["departures"] = plots.bars(
            "Where the policy departs most", f"Change: {unit}", dict(zip(labels, sizes, strict=True))
        )
        parts += [
            "## Where the policy departs from the log",
            tables.as_markdown(lines),
            "![The largest departures](departures.svg)",
        ]
    if record.selection:
        method = (
            "These estimates come from other held-out episodes than those above. The best of them flatters."
        )
        parts += ["## The choice", method, tables.as_markdown(candidates(record.selection))]
    if notes := (attempt.whole or attempt.data).notes():
        parts += ["## How the log was read", "\n".join(f"- {markdown(text)}" for text in notes)]
    for name, picture in pictures.items():
        write_text(folder / f"{name}.svg", picture + "\n")
    write_text(folder / "report.md", "\n\n".join(parts) + "\n")
    return folder / "report.md"
