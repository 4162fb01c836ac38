"""The record of one run: the only thing that the leaderboard reads."""

import math
import statistics
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from offbench.errors import InputError

DEFAULT_RESULTS = Path("leaderboard/records")

Stage = Literal["rehearsal", "training", "estimation", "loading", "simulator"]


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, populate_by_name=True)


class Return(_Part):
    value: float = Field(validation_alias="return", serialization_alias="return")
    normalized: float | None
    """None where the task has no reference returns."""


class Score(Return):
    discounted_return: float
    episodes: int
    returns: list[float] = Field(min_length=1)
    metric: str = "return"
    outcomes: list[float] | None = None
    """Each episode's metric, where that is not its return."""

    @property
    def outcome(self) -> float:
        """What is normalised and ranked."""
        return statistics.fmean(self.outcomes) if self.outcomes else self.value

    @property
    def points(self) -> float:
        """The normalised score, or the outcome on a task without reference returns."""
        return self.outcome if self.normalized is None else self.normalized

    @model_validator(mode="after")
    def _agrees_with_its_episodes(self) -> Self:
        mean = statistics.fmean(self.returns)
        if len(self.returns) != self.episodes or not math.isclose(self.value, mean, abs_tol=1e-9):
            raise ValueError("the score disagrees with its episode returns")
        if self.outcomes is not None and len(self.outcomes) != self.episodes:
            raise ValueError("the score does not have one outcome for each episode")
        return self


class Interval(_Part):
    value: float
    low: float
    high: float


class Estimate(Interval):
    """Its further fields are the diagnostics that apply to it."""

    model_config = ConfigDict(extra="allow")

    trusted: bool = False
    doubts: list[str] = []


class Unavailable(_Part):
    unavailable: str


class Verdict(_Part):
    """On whether the policy's discounted return is above that of the logged behaviour."""

    answer: Literal["better", "worse", "the data can't tell"]
    reason: str
    basis: str | None
    behaviour: Interval | None
    lower_bound: float | None


class Candidate(_Part):
    agent: str
    settings: dict[str, Any]
    estimate: float | None
    trusted: bool


class Selection(_Part):
    by: str
    candidates: list[Candidate]
    """The chosen one first."""


class Execution(_Part):
    """What the engine says that it did."""

    mode: (
        Annotated[str, Field(pattern=r"^((eager|stacked|compiled|bfloat16|cuda-graph)\+?){1,4}$")] | None
    ) = None
    compile_seconds: float | None = None
    parameters: int | None = None


class Training(Execution):
    seconds: float
    updates: int
    updates_per_second: float | None
    """None for an agent that logs no updates."""
    device: str
    threads: int


class Hashes(_Part):
    agent: str
    source: str | None = None
    """The agent's own files, without the baselines that they import."""
    engine: str | None
    data: str
    policy: str | None = None
    attempt: str
    """What the seeds of one attempt share: all of the run's key but the seed."""


class Record(_Part):
    schema_version: Literal[1] = 1
    agent: str
    task: str
    task_kind: Literal["fixed", "generated", "unlisted"] = "fixed"
    """Fixed data has one hash; generated data differs between machines; an unlisted task has no entry."""
    reference: tuple[float, float] | None = None
    """The outcomes that score 0 and 100."""
    seed: int
    track: str
    steps: int
    development: bool
    attempt: int
    status: Literal["ok", "failed"]
    isolation: Literal["sealed", "process"]
    error: str | None = None
    failed_in: Stage | None = None
    score: Score | None = None
    data_score: Return | None
    """The log's own, over its whole episodes. None where it holds only fragments."""
    ope: dict[str, Estimate | Unavailable] = {}
    verdict: Verdict | None = None
    held_out: bool = False
    """The estimates use episodes that the agent was not given."""
    selection: Selection | None = None
    train: Training | None = None
    config: dict[str, Any]
    submission: dict[str, Any]
    key: str
    hashes: Hashes
    policy: str | None = None
    """The frozen policy's folder, relative to the results folder."""
    commit: str | None = None
    """Of offbench, where it ran from a clone or was installed from one."""
    versions: dict[str, str]
    hardware: dict[str, Any]

    @model_validator(mode="after")
    def _has_what_its_status_needs(self) -> Self:
        failed = self.status == "failed"
        # Only a task without an entry can lack a simulator.
        needs_no_score = not failed and self.task_kind == "unlisted"
        if (failed != (self.score is None) and not needs_no_score) or failed != (self.error is not None):
            raise ValueError("a failed record has an error and no score; any other, the reverse")
        return self

    @model_validator(mode="after")
    def _is_normalised_by_its_reference(self) -> Self:
        if self.score and (self.reference or self.score.normalized is not None):
            random, expert = self.reference or (0, 0)
            due = 100 * (self.score.outcome - random) / (expert - random) if expert != random else math.nan
            if self.score.normalized is None or not math.isclose(self.score.normalized, due, abs_tol=1e-6):
                raise ValueError("the normalised score disagrees with its episodes and reference")
        return self

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude={"error", "failed_in"} if self.error is None else None)

    @classmethod
    def read(cls, path: Path) -> "Record":
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            fault = error.errors()[0]
            cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
            if fault["loc"] == ("schema_version",):
                cause = f"it has schema version {fault['input']}: upgrade offbench"
        except OSError as error:
            cause = str(error)
        raise InputError(f"{path} is not a valid record: {cause}.")
