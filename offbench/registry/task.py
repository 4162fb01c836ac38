"""What an entry of the registry says."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from offbench.envs.simulator import Simulator
from offbench.registry.builtin import BuiltinSource
from offbench.registry.sources import MinariSource, ToySource

TRACKS = {"quick": 30_000, "full": 1_000_000}


class Reference(BaseModel):
    """The returns that score 0 and 100."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    random: float
    expert: float
    source: str

    def normalize(self, value: float) -> float:
        return 100 * ((value - self.random) / (self.expert - self.random))


class Task(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str
    description: str
    family: str
    """Agents can set their config per family."""
    suites: list[str] = []
    source: Annotated[ToySource | MinariSource | BuiltinSource, Field(discriminator="kind")]
    fingerprint: str | None = None
    """The pin: `Data.fingerprint()` of the right data."""
    simulator: Simulator
    horizon: int = Field(gt=0)
    discount: float = Field(gt=0, le=1)
    steps: dict[str, int] = TRACKS
    """The update budget of each track."""
    reference: Reference | None = None
