"""`submission.toml`: who made an agent, and its config."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from gymnasium.spaces import Discrete
from pydantic import BaseModel, ConfigDict, ValidationError

from offbench.data import Data
from offbench.errors import InputError
from offbench.registry import TRACKS, Task

Table = dict[str, Any]


class Submission(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    description: str = ""
    authors: list[str] = []
    paper: str = ""
    code: str = ""
    requirements: list[str] = []
    tuning: str = ""
    actions: list[Literal["discrete", "continuous"]] = ["discrete", "continuous"]
    config: Table = {}
    track: dict[str, Table] = {}
    family: dict[str, Table] = {}
    task: dict[str, Table] = {}

    @classmethod
    def read(cls, path: Path) -> "Submission":
        try:
            submission = cls(**tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise InputError(f"{path}: {faults}. Its keys are {', '.join(cls.model_fields)}.") from None
        except (OSError, ValueError) as error:
            raise InputError(f"{path} cannot be read as TOML in UTF-8: {error}") from None
        if unknown := submission.track.keys() - TRACKS.keys():
            raise InputError(f"{path}: there is no track {min(unknown)!r}, only {' and '.join(TRACKS)}.")
        return submission

    def obstacle(self, agent: str, task: Task, data: Data) -> str | None:
        kind = "discrete" if isinstance(data.action_space, Discrete) else "continuous"
        return None if kind in self.actions else f"{agent} does not take {kind} actions, which {task.id} has."

    def check_applies(self, agent: str, task: Task, data: Data) -> None:
        if obstacle := self.obstacle(agent, task, data):
            raise InputError(obstacle)

    def credits(self) -> Table:
        return self.model_dump(exclude={"actions", "config", "track", "family", "task"})

    def resolve(self, task: Task, track: str, overrides: Mapping[str, Any]) -> Table:
        layers = self.config, self.track.get(track), self.family.get(task.family), self.task.get(task.id)
        config = {name: value for layer in [*layers, overrides] for name, value in (layer or {}).items()}
        for name, value in config.items():
            try:
                config[name] = json.loads(json.dumps(value, allow_nan=False, default=lambda v: v.tolist()))
            except (AttributeError, TypeError, ValueError):
                raise InputError(
                    f"The setting {name} is {value!r}. A config holds finite numbers, text, booleans, lists "
                    "and tables."
                ) from None
        return config
