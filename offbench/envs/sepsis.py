"""ICU-Sepsis, with one copy of its tables per process: each simulator would otherwise load 200 MB."""

import contextlib
import io
from functools import cache
from importlib.resources import files
from typing import Any

import gymnasium
import numpy as np

from offbench.data import Array
from offbench.envs.finite import FiniteMDP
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


def exactly() -> tuple[FiniteMDP, Array]:
    """The simulator as tables, and the clinicians' probability of each action in each state."""
    with make() as env:
        tables, clinicians = env.get_wrapper_attr("dynamics"), env.get_wrapper_attr("expert_policy")
    # The last three states are death, survival and what follows them.
    terminal = np.arange(len(clinicians)) >= len(clinicians) - 3
    clinicians = np.where(terminal[:, None], 1 / clinicians.shape[1], clinicians)
    return FiniteMDP(tables["d_0"], tables["tx_mat"], tables["r_mat"], terminal, 500, 1.0), clinicians
