"""Where a result comes from: whose source, tuned how, and whether a rerun has confirmed it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from offbench.board.standings import Row
from offbench.errors import InputError
from offbench.files import digest
from offbench.harness.agent import Agent, baseline_names
from offbench.ope.finding import Interval
from offbench.record import Record

TOLERANCE = 1.0
"""In points of score, for what another machine's rounding changes."""
TUNING_FORMS = '"None", "By OPE alone" or "On the simulator with N configs"'


def tuning(statement: object) -> str | None:
    """The short form of a statement that begins in one of `TUNING_FORMS`."""
    found = re.match(
        r"\s*(none\b|by OPE alone|on the simulator(?: with (\d+) config)?)", str(statement), re.I
    )
    if found is None:
        return None
    return {"n": "none", "b": "OPE", "o": "simulator" + (f", {found[2]}" if found[2] else "")}[
        found[1][0].lower()
    ]


def claim(row: Row) -> str:
    return digest([[record.key, record.score and record.score.outcome] for record in row.records])[:24]


class Verification(BaseModel):
    """A rerun of one row on fresh seeds. Its file is named after the row's `claim`."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1] = 1
    agent: str
    task: str
    seeds: list[int]
    scores: list[float] = Field(min_length=2)
    hardware: dict[str, object]

    def highest_credible(self, claimed_seeds: int) -> float:
        """The top of the 95% interval for a mean of so many seeds. It uses no figure of the submitter's."""
        fresh = np.array(self.scores)
        variance = fresh.var(ddof=1) * (1 / len(fresh) + 1 / claimed_seeds)
        return Interval.student(fresh.mean(), variance, len(fresh)).high + TOLERANCE

    def holds(self, row: Row) -> bool:
        return bool(row.points.mean() <= self.highest_credible(len(row.records)))


@dataclass
class Provenance:
    verifications: Path
    submissions: Path | None
    """Where the ranked agents' source must be. None for a results folder of one's own."""
    _agents: dict[str, Agent | None] = field(default_factory=dict)

    @classmethod
    def of(cls, results: Path, out: Path) -> "Provenance":
        submissions = results.resolve().parent.parent / "submissions"
        is_project = results.resolve().parts[-2:] == ("leaderboard", "records") and submissions.is_dir()
        return cls(out / "verifications", submissions if is_project else None)

    def agent(self, name: str) -> Agent | None:
        if name not in self._agents:
            folders = (
                [self.submissions / n for n in (name, name.removesuffix("-custom"))]
                if self.submissions
                else []
            )
            given = name if name in baseline_names() else next(filter(Path.is_dir, folders), None)
            self._agents[name] = Agent.find(given) if given else None
        return self._agents[name]

    def objection(self, record: Record) -> str | None:
        agent = self.agent(record.agent)
        if self.submissions is None or (agent and agent.is_baseline):
            return None
        if agent is None:
            return "its source is not in submissions/"
        if record.hashes.source != agent.own_hash:
            raise InputError(
                f"The records of {record.agent} on {record.task} were not made by the source in "
                f"{agent.path.parent}. Evaluate it again, or restore that source."
            )
        return None if tuning(record.submission.get("tuning")) else "no tuning statement"

    def status(self, row: Row) -> str:
        path, agent, hashes = (
            self.verifications / f"{claim(row)}.json",
            self.agent(row.first.agent),
            row.first.hashes,
        )
        if path.is_file():
            try:
                return (
                    "verified"
                    if Verification.model_validate_json(path.read_bytes()).holds(row)
                    else "refuted"
                )
            except ValidationError as error:
                raise InputError(f"{path} is not a verification: {error.errors()[0]['msg']}.") from None
        if not (agent and agent.is_baseline):
            return "self-reported"
        is_current = (hashes.agent, hashes.engine) == (agent.hash, agent.engine_hash)
        return "baseline" if is_current else f"older baseline {(row.first.commit or '')[:7]}".strip()
