"""Lay the records out as pages, plots and CSV files. Nothing here touches the disk but to read."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from offbench import registry
from offbench.board import estimators, lines, plots, published, tables
from offbench.board.contest import Contest
from offbench.board.provenance import Provenance
from offbench.board.records import by_task
from offbench.board.standings import MIN_SEEDS, standings
from offbench.board.tables import Line, markdown
from offbench.files import digest
from offbench.record import Record

CORE, OTHER = "core", "other"
HEADLINE_COLUMNS = ("Rank", "Agent", "Mean", "IQM", "Seeds", "Train s", "Hardware")
LEGEND = Path(__file__).with_name("legend.md")


@dataclass
class Site:
    records: list[Record]
    provenance: Provenance

    def __post_init__(self) -> None:
        self.tasks = by_task(self.records)
        self.rows = {
            task: standings(records, self.provenance.objection) for task, records in self.tasks.items()
        }
        self.pairs = {task: estimators.pairs(records) for task, records in self.tasks.items()}
        self.files: dict[str, str] = {}
        self._csv: dict[str, list[Line]] = {"tasks": [], "suites": [], "estimators": []}

    @cached_property
    def suites(self) -> dict[str, list[str]]:
        """With `core` first, and then from the smallest up. A task's details are with its first suite."""
        found = {name: [task.id for task in tasks] for name, tasks in registry.suites().items()}
        found = dict(sorted(found.items(), key=lambda item: (item[0] != CORE, len(item[1]), item[0])))
        others = [task for task in self.tasks if not any(task in members for members in found.values())]
        return found | ({OTHER: others} if others else {})

    @cached_property
    def contests(self) -> dict[str, dict[str, Contest]]:
        """By suite, and then by each track that has rows."""
        found: dict[str, dict[str, Contest]] = {suite: {} for suite in self.suites}
        for suite, tasks in self.suites.items():
            for track in sorted({track for task in tasks for track in self.rows.get(task, {})}, reverse=True):
                rows = {task: self.rows.get(task, {}).get(track, []) for task in tasks}
                found[suite][track] = Contest(rows, self.provenance, is_ranked=suite != OTHER)
        return found

    def _own_tasks(self, suite: str) -> list[str]:
        homes = {task: name for name, members in reversed(self.suites.items()) for task in members}
        return [task for task in self.suites[suite] if task in self.tasks and homes[task] == suite]

    def headline(self, folder: str) -> str:
        """The core suite's quick track, for a page beside the leaderboard's `folder`."""
        if not ((contest := self.contests[CORE].get("quick")) and contest.scores):
            return ""
        table = tables.as_markdown(
            [{name: line[name] for name in HEADLINE_COLUMNS} for line in contest.ranking]
        )
        return _joined([table, self._cost(CORE, "quick", f"{folder}/")])

    def _cost(self, suite: str, track: str, folder: str = "") -> str:
        name, costs = f"{suite}, {track} track", self.contests[suite][track].costs()
        picture = plots.cost(f"{name}: score against training time", costs)
        return self._plot(f"{name} cost", "Score against training time", picture, folder)

    def _plot(self, name: str, description: str, picture: str, folder: str = "") -> str:
        path = f"plots/{re.sub(r'[^A-Za-z0-9]+', '-', name)[:80]}-{digest(name)[:4]}.svg"
        self.files[path] = picture
        return f"![{description}]({folder}{path})"

    def _aggregate(self, suite: str, track: str) -> list[str]:
        """The table, and then its plots."""
        contest, name = self.contests[suite][track], f"{suite}, {track} track"
        if not contest.scores:
            return []
        self._csv["suites"] += [{"Suite": suite, "Track": track, **line} for line in contest.ranking]
        intervals = plots.intervals(f"{name}: 95% intervals", contest.aggregates)
        profiles = plots.profiles(f"{name}: performance profiles", contest.scores)
        return [
            tables.as_markdown(contest.ranking),
            self._plot(f"{name} intervals", "Scores with intervals", intervals),
            self._plot(f"{name} profiles", "Performance profiles", profiles),
            self._cost(suite, track),
        ]

    def _task_tables(self, task: str) -> list[str]:
        parts = []
        for track, rows in sorted(self.rows[task].items(), reverse=True):
            found = lines.of_task(rows, self.provenance)
            self._csv["tasks"] += [{"Task": task, "Track": track, **line} for line in found]
            parts += [
                f"### {markdown(f'{task}, {track}')} track",
                lines.about(rows),
                tables.as_markdown(found),
            ]
        return parts

    def _estimators(self, task: str) -> list[str]:
        if not (pairs := self.pairs[task]):
            return []
        found = [estimators.comparison(name, each) for name, each in pairs.items()]
        self._csv["estimators"] += [{"Task": task, **line} for line in found]
        return [
            f"### {markdown(task)}: estimates against the simulator",
            tables.as_markdown(found),
            estimators.verdicts(self.tasks[task]) or "",
            self._plot(f"{task} estimates", "Estimate against truth", plots.estimates(task, pairs)),
        ]

    def _foresight(self, suite: str) -> list[str]:
        found = {
            task: self.pairs[task]["fqe"] for task in self._own_tasks(suite) if "fqe" in self.pairs[task]
        }
        intro = (
            "Would off-policy evaluation have told you? FQE's estimates from the log, against the simulator:"
        )
        return [intro, tables.as_markdown(estimators.summary(found))] if found else []

    def _credits(self, suite: str) -> list[str]:
        latest = {
            agent: next(iter(rows.values()))
            for contest in self.contests[suite].values()
            for agent, rows in contest.agents.items()
        }
        found = [lines.of_agent(row.first) for _, row in sorted(latest.items())]
        return ["## Agents", tables.as_markdown(found)] if found else []

    def _adding(self, suite: str) -> list[str]:
        empty = "There are none yet. " * (not self.contests[suite])
        parts = [
            "## Adding results",
            f"{empty}With a baseline's name or a submission's folder:",
            f"    offbench evaluate AGENT --task {suite} --seeds {MIN_SEEDS['quick']}",
        ]
        every = ["Or for every baseline that applies:", f"    make baselines SUITE={suite}"]
        return parts + every * bool(self.provenance.submissions)

    def _suite(self, suite: str) -> list[str]:
        """Write its page, and give its part of the front page."""
        page, front = [f"# {suite}", "[The leaderboard](README.md) says how to read the tables."], []
        is_plain = suite == OTHER or len(self.tasks.keys() & self.suites[suite]) == 1
        for track, contest in self.contests[suite].items():
            aggregate = self._aggregate(suite, track)
            overview = "" if is_plain else tables.as_markdown(contest.overview())
            page += [f"## The {markdown(track)} track", *aggregate[:1], overview, *aggregate[1:]] * bool(
                aggregate or overview
            )
            if not is_plain and self._own_tasks(suite):
                front += [f"## [{suite}]({suite}.md), {markdown(track)} track", *aggregate[:2], overview]
        page += ["## Tasks"] * bool(self._own_tasks(suite))
        for task in self._own_tasks(suite):
            task_tables = self._task_tables(task)
            page += task_tables + self._estimators(task)
            front += task_tables * is_plain
        page += self._credits(suite)
        page += self._adding(suite) * (suite != OTHER)
        self.files[f"{suite}.md"] = _joined(page + published.section(self.suites[suite]))
        front += self._foresight(suite)
        return [f"## [{suite}]({suite}.md)"] * bool(is_plain and front) + front

    def build(self, more_pages: list[str]) -> dict[str, str]:
        """Each file's text, by its path."""
        parts = [part for suite in self.suites for part in self._suite(suite)]
        index = [
            f"- [{suite}]({suite}.md): results on {len(self.tasks.keys() & members)} of {len(members)} task"
            + "s" * (len(members) != 1)
            for suite, members in self.suites.items()
        ]
        self.files |= {f"tables/{name}.csv": tables.as_csv(found) for name, found in self._csv.items()}
        index += [*more_pages, "- As CSV: " + ", ".join(f"[{name}](tables/{name}.csv)" for name in self._csv)]
        head, legend = LEGEND.read_text(encoding="utf-8").strip().split("\n\n## ", 1)
        self.files["README.md"] = _joined([head, *parts, "## All pages", "\n".join(index), f"## {legend}"])
        return self.files


def _joined(parts: list[str]) -> str:
    return "\n\n".join(filter(None, parts))
