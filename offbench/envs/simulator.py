"""A simulator's exact spec, and how to build it."""

import contextlib
import importlib
import io
import warnings
from pathlib import Path
from typing import Any

import gymnasium
from pydantic import BaseModel, ConfigDict

from offbench.envs.old_physics import restore_old_capsules

# A dataset needs the version that it was collected in, however old.
warnings.filterwarnings("ignore", ".*The environment .* is out of date", DeprecationWarning)


def import_quietly(package: str) -> None:
    # These packages print release notices on import.
    with contextlib.redirect_stderr(io.StringIO()):
        importlib.import_module(package)


class Simulator(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str
    """A Gymnasium id."""
    package: str | None = None
    """The package that registers the id, where Gymnasium itself does not."""
    kwargs: dict[str, Any] = {}
    old_capsules: bool = False
    """Weigh capsules as MuJoCo did before 2.1.1."""

    def make(self, horizon: int) -> gymnasium.Env[Any, Any]:
        if self.package:
            import_quietly(self.package)
        env = gymnasium.make(self.id, max_episode_steps=horizon, disable_env_checker=True, **self.kwargs)
        # A maze writes its model to the temp folder, reads it once and never removes it.
        if model_file := getattr(env.unwrapped, "tmp_xml_file_path", None):
            Path(model_file).unlink(missing_ok=True)
        if self.old_capsules:
            restore_old_capsules(env.unwrapped)
        return env
