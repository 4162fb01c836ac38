"""A simulator's exact spec, and how to build it."""

import contextlib
import importlib
import io
from pathlib import Path
from typing import Any

import gymnasium
from pydantic import BaseModel, ConfigDict


class Simulator(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str
    """A Gymnasium id."""
    package: str | None = None
    """The package that registers the id, where Gymnasium itself does not."""
    kwargs: dict[str, Any] = {}

    def make(self, horizon: int) -> gymnasium.Env[Any, Any]:
        if self.package:
            # These packages print release notices on import.
            with contextlib.redirect_stderr(io.StringIO()):
                importlib.import_module(self.package)
        env = gymnasium.make(self.id, max_episode_steps=horizon, disable_env_checker=True, **self.kwargs)
        # A maze writes its model to the temp folder, reads it once and never removes it.
        if model_file := getattr(env.unwrapped, "tmp_xml_file_path", None):
            Path(model_file).unlink(missing_ok=True)
        return env
