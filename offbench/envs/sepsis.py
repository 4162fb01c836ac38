"""ICU-Sepsis, with one copy of its tables per process: each simulator would otherwise load 200 MB."""

import contextlib
import io
from functools import cache
from importlib.resources import files
from typing import Any

import gymnasium

from offbench.errors import InputError


@cache
def _tables() -> Any:
    from icu_sepsis.utils.io import MDPParameters

    return MDPParameters(files("icu_sepsis.envs") / "assets")


def make() -> gymnasium.Env[Any, Any]:
    """The environment that the package registers as `Sepsis/ICU-Sepsis-v2`."""
    try:
        # It imports the old gym, which prints a notice.
        with contextlib.redirect_stderr(io.StringIO()):
            import icu_sepsis
    except ImportError as error:
        raise InputError("The sepsis task needs another package: pip install icu-sepsis==2.0.1") from error
    env: gymnasium.Env[Any, Any] = icu_sepsis.icu_sepsis_flat(params=_tables())
    return env
