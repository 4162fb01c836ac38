"""`offbench datasets show`."""

import os
import textwrap
from pathlib import Path
from typing import Any

from tabulate import tabulate

from offbench import registry
from offbench.datasets.inventory import entry_of
from offbench.datasets.summary import ACTION_BINS, summarize
from offbench.errors import InputError

WIDTH = 100
MAX_LISTED = 12


def show(
    task: registry.TaskName, *, out: str | os.PathLike[str] | None = "results", table: bool = True
) -> dict[str, Any]:
    """Describe a task's data, and plot it in the folder `out` unless that is None.

    Returns the task's entry with the figures under `data`. `table` prints them.
    """
    found = registry.task(task)
    cached = registry.fetch(found)
    found, data = registry.with_reference(found), cached.load()
    report = entry_of(found) | {
        "data": summarize(found, data),
        "files": [str(path) for path in found.source.files(found)],
        "hash": cached.fingerprint,
        "notes": cached.notes(),
        "plot": None,
    }
    if out is not None:
        from offbench.datasets.plots import plot

        path = Path(out).expanduser() / f"{found.id.replace('/', '_')}.png"
        try:
            plot(found, data, path)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose a folder with --out.") from error
        report["plot"] = str(path)
    if table:
        print(_text(found, report))
    return report


def _returns(data: dict[str, Any], horizon: int) -> str:
    if (returns := data["returns"]) is None:
        return f"no episode reaches its end or the horizon; the fragments return {data['uncut_return']:,.2f}"
    text = "mean {mean:,.2f} ± {std:,.2f}, median {median:,.2f}, from {min:,.2f} to {max:,.2f}".format(
        **returns
    )
    if data["scored_episodes"] < data["episodes"]:
        text += f", over the {data['scored_episodes']:,} whole episodes"
    if data["lengths"]["max"] > horizon:
        text += f", within the horizon ({data['uncut_return']:,.2f} over all steps)"
    return text


def _score(task: registry.Task, data: dict[str, Any]) -> str:
    if (reference := task.reference) is None:
        return "none: there are no reference returns, so runs report the raw return"
    own = "" if data["score"] is None else f"the log scores {data['score']:z.1f}; "
    return (
        f"{own}by {task.metric}, {reference.random:,.6g} scores 0 and {reference.expert:,.6g} scores 100"
        f"\n({reference.source})"
    )


def _coverage(actions: dict[str, Any]) -> str:
    if "shares" not in actions:
        return (
            f"{actions['bins_logged']:.1%} of the range is logged ({ACTION_BINS} bins for each dimension); "
            f"{actions['at_bounds']:.1%} of the values are at a bound"
        )
    shares = actions["shares"]
    text = f"{sum(share > 0 for share in shares)} of {len(shares)} actions are logged"
    if len(shares) <= MAX_LISTED:
        text += f" ({', '.join(f'{share:.1%}' for share in shares)})"
    if "pairs_logged" in actions:
        text += f"; {actions['states_logged']:,} states, with {actions['pairs_logged']:.1%} of their actions"
    return text


def _pin(task: registry.Task, report: dict[str, Any]) -> str:
    if task.fingerprint:
        return "matches the registry's fingerprint"
    if "sha256" in report["source"]:
        return "the file matches its published SHA-256"
    return {
        "fixed": "no checksum is published: the leaderboard compares only records with this hash",
        "generated": "generated here, and pinned by its recipe and statistics",
        "unlisted": "no entry in the registry: runs are not ranked",
    }[task.kind]


def _simulator(task: registry.Task) -> str:
    if task.simulator is None:
        return f"none, since {task.no_simulator_because}"
    settings = [f"{name}={value}" for name, value in task.simulator.kwargs.items() if name != "maze_map"]
    physics = ["capsules as before MuJoCo 2.1.1"] if task.simulator.old_capsules else []
    return ", ".join([task.simulator.id, *settings, *physics])


def _text(task: registry.Task, report: dict[str, Any]) -> str:
    data, goal, files = report["data"], report["data"]["goal"], report["files"]
    ends = "{terminated:,} terminate, {at_the_horizon:,} reach the horizon, {cut_short:,} are cut short"
    arrivals = "success rate {success_rate:.1%}; {steps_after_goal:.1%} of these steps come after the goal"
    rows = [
        ("Size", f"{data['steps']:,} steps in {data['episodes']:,} episodes, {data['bytes'] / 1e6:,.2f} MB"),
        ("Observations", data["observation_space"]),
        (
            "Actions",
            f"{data['action_space']}, with{'' if data['has_log_probs'] else 'out'} log-probabilities",
        ),
        ("Coverage", _coverage(data["actions"])),
        ("Lengths", "mean {mean:,.1f}, from {min:,.0f} to {max:,.0f}".format(**data["lengths"])),
        ("Episode ends", ends.format(**data["ends"])),
        ("Returns", _returns(data, task.horizon)),
        ("Goal", goal and arrivals.format(**goal)),
        ("Score", _score(task, data)),
        ("Horizon", f"{task.horizon:,} steps, discount {task.discount:g}"),
        ("Simulator", _simulator(task)),
        ("Source", "\n".join(files) if 0 < len(files) <= MAX_LISTED else files and os.path.commonpath(files)),
        ("Hash", f"{report['hash']}\n{_pin(task, report)}"),
        *(("Note", note) for note in report["notes"]),
        ("Plot", report["plot"]),
    ]
    wrapped = [(name, _wrapped(text)) for name, text in rows if text]
    return f"{task.id}\n{_wrapped(task.description)}\n\n{tabulate(wrapped, tablefmt='plain')}"


def _wrapped(text: str) -> str:
    # A dataset's description is a stranger's text, and must not drive the terminal.
    lines = ("".join(filter(str.isprintable, line)) for line in text.splitlines())
    return "\n".join(
        textwrap.fill(line, WIDTH, break_long_words=False, break_on_hyphens=False) for line in lines
    )
