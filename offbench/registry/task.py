"""What an entry of the registry says."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from offbench.envs.simulator import Simulator
from offbench.registry.builtin import BuiltinSource
from offbench.registry.goals import Goals
from offbench.registry.sources import D4RLSource, FileSource, MinariSource, TableSource, ToySource
from offbench.tables.vocabulary import Vocabulary

TRACKS = {"quick": 30_000, "full": 1_000_000}


class Reference(BaseModel):
    """The values of the metric that score 0 and 100."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    random: float
    expert: float
    source: str

    def normalize(self, value: float) -> float:
        return 100 * ((value - self.random) / (self.expert - self.random))


class ReferenceRule(BaseModel):
    """For data that ships no reference returns: 100 is the mean return of another task's episodes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    random: float
    expert_data: str
    source: str


class Task(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str
    description: str
    family: str
    """Agents can set their config per family."""
    suites: list[str] = []
    source: Annotated[
        ToySource | MinariSource | D4RLSource | FileSource | TableSource | BuiltinSource,
        Field(discriminator="kind"),
    ]
    fingerprint: str | None = None
    """The pin: `Data.fingerprint()` of the right data."""
    simulator: Simulator | None
    no_simulator_because: str | None = None
    horizon: int = Field(gt=0)
    discount: float = Field(gt=0, le=1)
    steps: dict[str, int] = TRACKS
    """The update budget of each track."""
    metric: Literal["return", "success rate", "survival rate", "subtasks completed"] = "return"
    goals: Goals | None = None
    """With these, an episode's outcome is the number of them that it reaches. Otherwise it is its return."""
    reference: Reference | None = None
    reference_rule: ReferenceRule | None = None
    vocabulary: Vocabulary | None = None
    """For a log that came from a table."""
    listed: bool = True
    """False for a user's own log, or any other without an entry."""

    @property
    def kind(self) -> Literal["fixed", "generated", "unlisted"]:
        """Fixed data has one hash everywhere. Generated data has one for each kind of machine."""
        if not self.listed:
            return "unlisted"
        return "generated" if self.source.kind == "builtin" else "fixed"

    def normalize(self, value: float) -> float | None:
        return self.reference.normalize(value) if self.reference else None
