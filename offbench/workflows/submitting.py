"""`offbench new`, `check`, `compare` and `verify`."""

import re
import secrets
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from offbench import registry
from offbench.board import stats
from offbench.board.provenance import TUNING_FORMS, Provenance, Verification, claim, tuning
from offbench.board.records import by_task, read_records
from offbench.board.standings import Row, sample, standings
from offbench.data import Data, Episode, store
from offbench.errors import AgentError, InputError
from offbench.files import staged, write_files, write_text
from offbench.harness import machine, options
from offbench.harness.agent import Agent, baseline_names
from offbench.harness.plan import Attempt
from offbench.harness.rehearsal import try_out
from offbench.harness.seal.interpreter import Interpreter
from offbench.harness.seal.process import Seal
from offbench.record import DEFAULT_RESULTS, Record
from offbench.workflows.evaluation import Place, evaluate

TEMPLATE = Path(__file__).with_name("template")
CHECK_STEPS, CHECK_SECONDS = 20, 60
FRESH_SEEDS = 5


def new(name: str, folder: Place = "submissions") -> Path:
    """Make a submission that works as it is."""
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,59}", name, re.ASCII) or name.lower() in baseline_names():
        raise InputError(
            f"A submission's name has up to 60 letters, digits, - and _, and is no baseline's: {name!r}."
        )
    if (path := Path(folder).expanduser() / name).exists():
        raise InputError(f"{path} exists already.")
    with staged(path) as draft:
        write_files(draft, {part: (TEMPLATE / part).read_bytes() for part in ("agent.py", "submission.toml")})
    return path


def _small_log(is_discrete: bool) -> Data:
    random, actions = np.random.default_rng(0), Discrete(2) if is_discrete else Box(-1, 1, (2,), seed=0)
    taken = random.integers(2, size=(20, 30)) if is_discrete else random.uniform(-1, 1, (20, 30, 2))
    episodes = [
        Episode(random.normal(size=(31, 4)), own, random.random(30), n % 2 == 0)
        for n, own in enumerate(taken)
    ]
    return Data.from_episodes(episodes, Box(-np.inf, np.inf, (4,)), actions, 30)


def check(submission: Place, *, python: Place | None = None) -> list[str]:
    """What would keep a submission off the leaderboard. It is trained for a moment, sealed."""
    agent = Agent.find(submission)
    about, faults = agent.submission, []
    if not (agent.is_baseline or agent.path.with_name("submission.toml").is_file()):
        return ["A submission is a folder with agent.py and submission.toml. `offbench new NAME` makes one."]
    faults += ["submission.toml needs a description."] * (not about.description.strip())
    faults += [f"The tuning statement must begin with one of {TUNING_FORMS}."] * (not tuning(about.tuning))
    families = {task.family for task in registry.tasks().values()}
    for kind, named, known in (
        ("task", about.task, registry.tasks().keys()),
        ("family", about.family, families),
    ):
        faults += [
            f"submission.toml has settings for a {kind} {name!r}, which does not exist."
            for name in named.keys() - known
        ]
    seal = Seal.around(Interpreter.find(python))
    for kind in about.actions:
        task = registry.task(
            "offbench/cartpole-medium-v0" if kind == "discrete" else "offbench/hopper-medium-v0"
        )
        with tempfile.TemporaryDirectory() as scratch:
            store.save(_small_log(kind == "discrete"), folder := Path(scratch) / "log")
            attempt = Attempt(
                agent,
                task,
                registry.Cached(folder, kind),
                "quick",
                CHECK_STEPS,
                about.resolve(task, "quick", {}),
                [],
                seal,
                CHECK_SECONDS,
            )
            try:
                try_out(attempt, machine.placements(1, ["cpu"])[0], CHECK_STEPS, CHECK_SECONDS)
            except (AgentError, InputError) as error:
                faults.append(f"With {kind} actions, which its `actions` say that it takes:\n{error}")
    return faults


def _rows(name: Place, results: Place, track: str, tasks: Iterable[str] | None) -> dict[str, Row]:
    """An agent's latest full-budget attempt on each task."""
    records, wanted = (
        read_records(Path(results).expanduser()),
        tasks and [task.id for task in registry.resolve(tasks)],
    )
    agent = name if any(record.agent == name for record in records) else Agent.find(name).name
    found = {
        task: row
        for task, of_task in by_task(records).items()
        for row in standings(of_task).get(track, [])
        if row.first.agent == agent and row.first.reference and not row.first.development
        if not wanted or row.first.task in wanted
    }
    if not found:
        raise InputError(f"{agent} has no scores there on the {track} track under {results}.")
    return found


def compare(
    one: Place,
    other: Place,
    *,
    tasks: Iterable[str] | None = None,
    track: str = "quick",
    results: Place = DEFAULT_RESULTS,
) -> dict[str, Any]:
    """Does one agent beat the other, on the tasks that both have? The `answer` is yes, no or tie."""
    ours, theirs = (_rows(name, results, track, tasks) for name in (one, other))
    if not (shared := sorted(ours.keys() & theirs.keys())):
        raise InputError(f"{one} and {other} have no task in common.")
    left, right = (sample([rows[task] for task in shared]) for rows in (ours, theirs))
    if (seeds := min(left.scores.shape[1], right.scores.shape[1])) < 2:
        raise InputError("A comparison needs at least two seeds of each agent on each task.")
    gap = stats.difference(left, right)
    gaps = {task: stats.difference(sample([ours[task]]), sample([theirs[task]])) for task in shared}
    return {
        "answer": "tie" if stats.is_tie(gap) else "yes" if gap.value > 0 else "no",
        "difference": gap._asdict(),
        "probability_of_improvement": stats.improvement(left.scores, right.scores)._asdict(),
        "seeds": seeds,
        "tasks": {task: each._asdict() for task, each in gaps.items()},
    }


def verify(
    submission: Place,
    *,
    tasks: Iterable[str] | None = None,
    track: str = "quick",
    seeds: int = FRESH_SEEDS,
    results: Place = DEFAULT_RESULTS,
    out: Place = DEFAULT_RESULTS.parent,
    **running: Any,
) -> list[dict[str, Any]]:
    """Train a submission again on fresh seeds, and say for each task whether its claim `holds`.

    It holds unless the claimed mean lies over a point above the 95% interval that the fresh seeds give for
    such a mean. The findings go under `out`, for the leaderboard. `running` are options of `evaluate`.
    """
    agent, count, found = (
        Agent.find(submission),
        options.whole_number("seeds", seeds, 3, options.MAX_SEEDS),
        [],
    )
    folder = Provenance.of(Path(results), Path(out).expanduser()).verifications
    rows = _rows(agent.name, results, track, tasks)
    if other := [task for task, row in rows.items() if row.first.hashes.source != agent.own_hash]:
        raise InputError(
            f"The records of {agent.name} on {other[0]} were made by other source than {submission}."
        )
    for task, row in rows.items():
        fresh = secrets.SystemRandom().sample(range(options.MAX_SEEDS, 2**31), count)
        with tempfile.TemporaryDirectory() as scratch:
            rerun = evaluate(
                submission,
                task,
                seeds=fresh,
                track=track,
                config=row.first.config,
                ope="none",
                out=scratch,
                table=False,
                **running,
            )
        scores = Row([Record.model_validate(record) for record in rerun]).points[0].tolist()
        if all(record["status"] == "failed" for record in rerun):
            raise AgentError(f"{agent.name} could not be run again on {task}, so its claim stays unverified.")
        finding = Verification(
            agent=agent.name, task=task, seeds=fresh, scores=scores, hardware=rerun[0]["hardware"]
        )
        write_text(folder / f"{claim(row)}.json", finding.model_dump_json(indent=1) + "\n")
        limit = finding.highest_credible(len(row.records))
        found.append(
            {
                "task": task,
                "claimed": float(row.points.mean()),
                "fresh": float(np.mean(scores)),
                "limit": limit,
                "holds": finding.holds(row),
            }
        )
    return found
