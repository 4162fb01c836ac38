"""The agents of one suite on one track, and how they stand over its tasks together."""

from dataclasses import dataclass
from functools import cached_property

from offbench.board import lines, stats
from offbench.board.provenance import Provenance
from offbench.board.standings import Row, sample
from offbench.board.tables import Figure, Line, interval, number
from offbench.data import Array
from offbench.harness.agent import baseline_names
from offbench.ope.finding import Interval


@dataclass(frozen=True)
class Contest:
    tasks: dict[str, list[Row]]
    """All of the suite's, with or without rows."""
    provenance: Provenance
    is_ranked: bool

    @cached_property
    def agents(self) -> dict[str, dict[str, Row]]:
        found: dict[str, dict[str, Row]] = {}
        for task, rows in self.tasks.items():
            for row in rows:
                found.setdefault(row.first.agent, {}).setdefault(task, row)
        return found

    @cached_property
    def samples(self) -> dict[str, stats.Sample]:
        """Of the agents that are ranked on every task, from the best down."""
        complete = {
            agent: sample(list(rows.values()))
            for agent, rows in self.agents.items()
            if self.is_ranked and sum(not row.unranked_because for row in rows.values()) == len(self.tasks)
        }
        return dict(sorted(complete.items(), key=lambda item: (-round(item[1].scores.mean(), 9), item[0])))

    @cached_property
    def scores(self) -> dict[str, Array]:
        return {agent: each.scores for agent, each in self.samples.items()}

    @cached_property
    def aggregates(self) -> dict[str, dict[str, Interval]]:
        return {
            label: {agent: stats.bootstrap(statistic, runs) for agent, runs in self.scores.items()}
            for label, statistic in (("Mean", stats.mean), ("IQM", stats.interquartile_mean))
        }

    @cached_property
    def ranking(self) -> list[Line]:
        scores, found = self.scores, []
        best = next((agent for agent in scores if agent in baseline_names()), None)
        for (agent, ours), rank in zip(scores.items(), stats.ranks([*self.samples.values()]), strict=True):
            odds = stats.improvement(ours, scores[best]) if best and best != agent else None
            line: Line = {
                "Rank": rank,
                "Agent": agent,
                **{name: interval(each[agent]) for name, each in self.aggregates.items()},
                "Beats the best baseline": interval(odds, ".2f"),
            }
            found.append(line | lines.facts([*self.agents[agent].values()], ours.shape[1], self.provenance))
        return found

    def costs(self) -> dict[str, tuple[float, float]]:
        """Each agent's seconds and score."""
        return {
            agent: (lines.seconds([*self.agents[agent].values()]) or 0, float(runs.mean()))
            for agent, runs in self.scores.items()
        }

    def overview(self) -> list[Line]:
        """Tasks by agents. A score that is not ranked is in parentheses."""
        found = []
        for task in self.tasks:
            line: Line = {"Task": task}
            for agent in dict.fromkeys([*self.scores, *sorted(self.agents)]):
                if row := self.agents[agent].get(task):
                    cell, logged = lines.score(row), row.first.data_score
                    line.setdefault("The data", number(logged.normalized if logged else None))
                    line[f"{agent} "] = Figure(f"({cell.shown})", {}) if row.unranked_because else cell
            found += [line] if len(line) > 1 else []
        return found
