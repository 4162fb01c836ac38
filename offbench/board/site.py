"""Lay the records out as pages, plots and CSV files. Nothing here touches the disk but to read."""

import csv
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from offbench import registry
from offbench.board import estimators, lines, plots, stats, tables
from offbench.board.provenance import Provenance
from offbench.board.records import by_task
from offbench.board.standings import MIN_SEEDS, Row, matrix, standings
from offbench.board.tables import Figure, Line, markdown, number
from offbench.files import digest
from offbench.record import Record

CORE, OTHER = "core", "other"
HEADLINE_COLUMNS = ("Rank", "Agent", "Mean", "IQM", "Seeds", "Train s", "Hardware")
PUBLISHED = Path(__file__).with_name("published.csv")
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
        self.files: dict[str, str] = {}
        self._csv: dict[str, list[Line]] = {"tasks": [], "suites": [], "estimators": []}

    @cached_property
    def suites(self) -> dict[str, list[str]]:
        """With `core` first, and then from the smallest up. A task's details are with its first suite."""
        found = {name: [task.id for task in tasks] for name, tasks in registry.suites().items()}
        found = dict(sorted(found.items(), key=lambda item: (item[0] != CORE, len(item[1]), item[0])))
        others = [task for task in self.tasks if not any(task in members for members in found.values())]
        return found | ({OTHER: others} if others else {})

    def _tracks(self, suite: str) -> list[str]:
        used = {track for task in self.suites[suite] for track in self.rows.get(task, {})}
        return sorted(used, reverse=True)

    def _own_tasks(self, suite: str) -> list[str]:
        homes = {task: name for name, members in reversed(self.suites.items()) for task in members}
        return [task for task in self.suites[suite] if task in self.tasks and homes[task] == suite]

    def _agents(self, suite: str, track: str) -> dict[str, dict[str, Row]]:
        found: dict[str, dict[str, Row]] = {}
        for task in self.suites[suite]:
            for row in self.rows.get(task, {}).get(track, []):
                found.setdefault(row.first.agent, {}).setdefault(task, row)
        return found

    def _entries(self, suite: str, track: str) -> dict[str, list[Row]]:
        """The agents that are ranked on every task of the suite, from the best down."""
        complete = {
            agent: list(rows.values())
            for agent, rows in self._agents(suite, track).items()
            if suite != OTHER
            and sum(not row.unranked_because for row in rows.values()) == len(self.suites[suite])
        }
        return dict(sorted(complete.items(), key=lambda item: (-round(matrix(item[1]).mean(), 9), item[0])))

    def overview(self, suite: str, track: str) -> list[Line]:
        """Tasks by agents. A score that is not ranked is in parentheses."""
        agents, found = self._agents(suite, track), []
        for task in self.suites[suite]:
            line: Line = {"Task": task}
            for agent in dict.fromkeys([*self._entries(suite, track), *sorted(agents)]):
                if row := agents[agent].get(task):
                    cell = lines.score(row)
                    logged = row.first.data_score
                    line.setdefault("The data", number(logged.normalized if logged else None))
                    line[f"{agent} "] = Figure(f"({cell.shown})", {}) if row.unranked_because else cell
            found += [line] if len(line) > 1 else []
        return found

    def headline(self, folder: str) -> str:
        """Once built: the core suite's quick track, for a page beside the leaderboard's `folder`."""
        found = [
            {name: line[name] for name in HEADLINE_COLUMNS}
            for line in self._csv["suites"]
            if (line["Suite"], line["Track"]) == (CORE, "quick")
        ]
        plot = f"![Score against training time]({folder}/{_plot_path(f'{CORE}, quick track cost')})"
        return _joined([tables.as_markdown(found), plot]) if found else ""

    def _plot(self, name: str, description: str, picture: str) -> str:
        self.files[_plot_path(name)] = picture
        return f"![{description}]({_plot_path(name)})"

    def _aggregate(self, suite: str, track: str) -> list[str]:
        """The table, and then its plots."""
        if not (entries := self._entries(suite, track)):
            return []
        scores = {agent: matrix(rows) for agent, rows in entries.items()}
        panels = {
            label: {agent: stats.bootstrap(statistic, runs) for agent, runs in scores.items()}
            for label, statistic in (("Mean", stats.mean), ("IQM", stats.interquartile_mean))
        }
        found, name = lines.of_suite(entries, panels, self.provenance), f"{suite}, {track} track"
        self._csv["suites"] += [{"Suite": suite, "Track": track, **line} for line in found]
        costs = {
            agent: (lines.seconds(rows) or 0, float(scores[agent].mean())) for agent, rows in entries.items()
        }
        return [
            tables.as_markdown(found),
            self._plot(
                f"{name} intervals",
                "Scores with intervals",
                plots.intervals(f"{name}: 95% intervals", panels),
            ),
            self._plot(
                f"{name} profiles", "Performance profiles", plots.profiles(f"{name}: profiles", scores)
            ),
            self._plot(f"{name} cost", "Score against training time", plots.cost(f"{name}: cost", costs)),
        ]

    def _task_tables(self, task: str) -> list[str]:
        parts = []
        for track, rows in sorted(self.rows[task].items(), reverse=True):
            found, facts = lines.of_task(rows, self.provenance), []
            self._csv["tasks"] += [{"Task": task, "Track": track, **line} for line in found]
            if logged := rows[0].first.data_score:
                normalized = "" if logged.normalized is None else f", a score of {logged.normalized:z.1f}"
                facts.append(f"The log's own episodes return {logged.value:z,.2f}{normalized}.")
            if (metric := next((score.metric for row in rows for score in row.scores), "return")) != "return":
                facts.append(f"The score is the {markdown(metric)}, in per cent.")
            parts += [f"### {markdown(f'{task}, {track}')} track", " ".join(facts), tables.as_markdown(found)]
        return parts

    def _estimators(self, task: str) -> list[str]:
        if not (pairs := estimators.pairs(self.tasks[task])):
            return []
        found = estimators.comparison(pairs)
        self._csv["estimators"] += [{"Task": task, **line} for line in found]
        points = {
            name: [(s.discounted_return, e.value, e.trusted) for e, s in each] for name, each in pairs.items()
        }
        return [
            f"### {markdown(task)}: estimates against the simulator",
            tables.as_markdown(found),
            estimators.verdicts(self.tasks[task]) or "",
            self._plot(f"{task} estimates", "Estimate against truth", plots.estimates(task, points)),
        ]

    def _credits(self, suite: str) -> list[str]:
        latest = {
            a: next(iter(rows.values()))
            for t in self._tracks(suite)
            for a, rows in self._agents(suite, t).items()
        }
        found: list[Line] = []
        for agent, row in sorted(latest.items()):
            found.append({"Agent": agent})
            for name in ("description", "authors", "paper", "code", "tuning"):
                value = row.first.submission.get(name, "")
                found[-1][name.title()] = (
                    ", ".join(map(str, value)) if isinstance(value, list) else str(value)
                )
        return ["## Agents", tables.as_markdown(found)] if found else []

    def _published(self, suite: str) -> list[str]:
        with PUBLISHED.open(encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["task"] in self.suites[suite]]
        table: dict[str, Line] = {}
        for row in rows:
            table.setdefault(row["task"], {"Task": row["task"]})[row["method"]] = number(float(row["score"]))
        sources = dict.fromkeys(f"- {row['method']}: {row['source']}; {row['protocol']}" for row in rows)
        intro = "As their sources report them, with their own simulators. They were not made by this harness."
        return (
            ["## Published scores", intro, tables.as_markdown([*table.values()]), "\n".join(sources)]
            if rows
            else []
        )

    def _suite(self, suite: str) -> list[str]:
        """Write its page, and give its part of the front page."""
        page, front = [f"# {suite}", "[The leaderboard](README.md) says how to read the tables."], []
        is_plain = suite == OTHER or len(self.tasks.keys() & self.suites[suite]) == 1
        for track in self._tracks(suite):
            aggregate = self._aggregate(suite, track)
            overview = "" if is_plain else tables.as_markdown(self.overview(suite, track))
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
        if suite != OTHER:
            command = f"offbench evaluate AGENT --task {suite} --seeds {MIN_SEEDS['quick']}"
            empty = "There are none yet. " * (not self._tracks(suite))
            page += [
                "## Adding results",
                f"{empty}With a baseline's name or a submission's folder:",
                f"    {command}",
            ]
        self.files[f"{suite}.md"] = _joined(page + self._published(suite))
        return [f"## [{suite}]({suite}.md)"] * bool(is_plain and front) + front

    def build(self, more_pages: list[str]) -> dict[str, str]:
        """Each file's text, by its path."""
        parts = [part for suite in self.suites for part in self._suite(suite)]
        index = [
            f"- [{suite}]({suite}.md): results on {len(self.tasks.keys() & members)} of {len(members)} tasks"
            for suite, members in self.suites.items()
        ]
        self.files |= {f"tables/{name}.csv": tables.as_csv(found) for name, found in self._csv.items()}
        index += [*more_pages, "- As CSV: " + ", ".join(f"[{name}](tables/{name}.csv)" for name in self._csv)]
        head, legend = LEGEND.read_text(encoding="utf-8").strip().split("\n\n## ", 1)
        self.files["README.md"] = _joined([head, *parts, "## All pages", "\n".join(index), f"## {legend}"])
        return self.files


def _plot_path(name: str) -> str:
    return f"plots/{re.sub(r'[^A-Za-z0-9]+', '-', name)[:80]}-{digest(name)[:4]}.svg"


def _joined(parts: list[str]) -> str:
    return "\n\n".join(filter(None, parts))
