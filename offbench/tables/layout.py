"""What a user can say about a table, and which column is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from offbench.data import DataError

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")
SEVERAL = ("obs", "action", "next_obs")
USUAL_NAMES = {
    "reward": ["reward"],
    "episode": ["episode"],
    "step": ["step"],
    "time": ["time", "timestamp"],
    "terminated": ["terminated"],
    "truncated": ["truncated"],
    "propensity": ["propensity"],
    "log_prob": ["log_prob"],
}


def _listed(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_listed)]
Kind = Literal["discrete", "continuous"]


class Layout(BaseModel):
    """What is left out is found by its usual name, or guessed and reported."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    obs: Names = []
    action: Names = []
    next_obs: Names = []
    reward: str | None = None
    episode: str | None = None
    step: str | None = None
    time: str | None = None
    terminated: str | None = None
    truncated: str | None = None
    propensity: str | None = None
    log_prob: str | None = None

    obs_kind: Kind | None = None
    action_kind: Kind | None = None
    categories: Names = []
    """Observations whose numbers are codes."""
    action_bounds: Annotated[list[float], BeforeValidator(_listed)] = []
    """The low and the high of each action in turn."""
    ends: Literal["terminated", "truncated", "every-row"] | None = None
    max_gap: str | float | None = None
    history: int = Field(default=1, ge=1, le=1000)
    horizon: int | None = Field(default=None, ge=1)
    discount: float = Field(default=0.99, gt=0, le=1)
    time_format: str | None = None
    decimal: Literal[".", ","] | None = None
    skip_bad_rows: bool = False

    def names_in(self, header: Sequence[str]) -> int:
        """How many of these cells name a column that is looked for."""
        given = [getattr(self, role) or [] for role in (*SEVERAL, *USUAL_NAMES)]
        named = {key(name) for names in given for name in ([names] if isinstance(names, str) else names)}
        return sum(key(cell) in named or _usual_role(cell) is not None for cell in header)


def key(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().strip("\ufeff\u200b").casefold())


def _usual_role(name: str) -> str | None:
    several = (role for role in SEVERAL if key(name) == role or key(name).startswith(f"{role}_"))
    return next(several, None) or next((role for role in USUAL_NAMES if key(name) in USUAL_NAMES[role]), None)


@dataclass(frozen=True)
class Columns:
    """By role, under the table's own names."""

    roles: dict[str, list[str]]
    unused: list[str]

    def one(self, role: str) -> str | None:
        return next(iter(self.roles[role]), None)

    @classmethod
    def find(cls, header: Sequence[str], layout: Layout) -> "Columns":
        def named(wanted: str) -> str:
            found = [name for name in header if key(name) == key(wanted)]
            if len(found) != 1:
                raise DataError(
                    f"It has {len(found) or 'no'} columns named {wanted!r}. It has {_list(header)}."
                )
            return found[0]

        given = {role: getattr(layout, role) or [] for role in (*SEVERAL, *USUAL_NAMES)}
        roles = {
            role: [named(n) for n in ([names] if isinstance(names, str) else names)]
            for role, names in given.items()
        }
        taken = [name for names in roles.values() for name in names]
        for name in header:
            if name not in taken and (role := _usual_role(name)) and not given[role]:
                roles[role].append(named(name))
        for role, names in roles.items():
            option = f"`offbench datasets import` takes --{role.replace('_', '-')} COLUMN."
            if not names and role in ("obs", "action", "reward"):
                raise DataError(f"It has no column named {role}, among {_list(header)}. {option}")
            if len(names) > 1 and role not in SEVERAL:
                raise DataError(f"Its {role} could be any of {_list(names)}. {option}")
        if roles["propensity"] and roles["log_prob"]:
            roles["log_prob" if layout.propensity else "propensity"] = []
        if roles["next_obs"] and not layout.next_obs:
            roles["next_obs"] = [named(f"next_{name}") for name in roles["obs"]]
        if len(roles["next_obs"]) not in (0, len(roles["obs"])):
            raise DataError("--next-obs needs a column for each of --obs, in the same order.")
        if both := {*roles["obs"]} & {*roles["action"], *roles["reward"]}:
            raise DataError(f"The column {min(both)} cannot be both an observation and what follows from it.")
        used = {name for names in roles.values() for name in names}
        return cls(roles, [name for name in header if name not in used and name.strip()])


def _list(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:30])) + ", …" * (len(names) > 30)
