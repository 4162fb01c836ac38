"""The translation between a table's own columns, units and words and the arrays that agents get."""

from collections import deque
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel

from offbench.data import Array
from offbench.errors import InputError
from offbench.tables.layout import key

if TYPE_CHECKING:
    import pandas as pd

Value = str | int | float


def folded(values: "pd.Series[Any]") -> "pd.Series[str]":
    """Letter case, spacing, a closing full stop and the forms of Unicode make no other category."""
    import pandas as pd

    codes, spellings = pd.factorize(values.astype("string[pyarrow]").fillna(""))
    plain = pd.Series(spellings).str.normalize("NFKC").str.replace(r"[\s\x00]+", " ", regex=True)
    return plain.str.strip().str.removesuffix(".").str.lower().take(codes)


class Feature(BaseModel):
    name: str
    categories: list[Value] | None = None

    def indices(self, values: "pd.Series[Any]") -> Array:
        """-1 for a value that is no category."""
        import pandas as pd

        known = pd.Series(self.categories)
        if isinstance(known.iloc[0], str):
            return np.asarray(pd.Index(folded(known)).get_indexer(pd.Index(folded(values))))
        return np.asarray(
            pd.Index(known.astype(float)).get_indexer(pd.Index(pd.to_numeric(values, errors="coerce")))
        )

    @property
    def first_code(self) -> int:
        """A run of whole numbers stands for itself. Other categories are numbered from 0."""
        values = self.categories or [0]
        is_run = isinstance(values[0], int) and values == list(range(values[0], values[0] + len(values)))
        return int(values[0]) if is_run else 0


class Vocabulary(BaseModel):
    format: Literal[1] = 1
    observations: list[Feature]
    discrete_observations: bool
    history: int
    actions: list[str]
    choices: list[list[Value]] | None
    """For discrete actions, each one's value in each column."""
    discount: float
    horizon: int
    in_time_order: bool
    is_process: bool
    """Its episodes are stretches of one process, which has no beginning and no end."""

    def encode(self, columns: list["pd.Series[Any]"]) -> Array:
        """One step's observations. A category that is not known gives NaN."""
        parts = []
        for feature, values in zip(self.observations, columns, strict=True):
            if feature.categories is None:
                parts.append(values.to_numpy(float, na_value=np.nan)[:, None])
                continue
            indices = feature.indices(values)[:, None]
            codes = (
                indices + feature.first_code
                if self.discrete_observations
                else indices == np.arange(len(feature.categories))
            )
            parts.append(np.where(indices < 0, np.nan, codes))
        return np.concatenate(parts, axis=1, dtype=float if self.discrete_observations else np.float32)

    def feature_names(self) -> list[str]:
        """Of the columns of continuous observations."""
        now = [
            f"{f.name} = {c}" if f.categories else f.name
            for f in self.observations
            for c in f.categories or [0]
        ]
        return [f"{name}, {ago} before" if ago else name for ago in range(self.history) for name in now]

    def state_name(self, code: int) -> str:
        [feature] = self.observations
        return str((feature.categories or [])[code - feature.first_code])

    @property
    def first_action(self) -> int:
        single = self.choices and len(self.actions) == 1
        return (
            Feature(name="", categories=[choice[0] for choice in self.choices or []]).first_code
            if single
            else 0
        )

    def decode(self, actions: Array) -> Array:
        """Discrete actions as the table had them: a value for each row, or a row of values."""
        if self.choices is None:
            return actions
        chosen = np.asarray(actions).astype(int) - self.first_action
        is_single = len(self.actions) == 1
        values = np.array(self.choices)[:, 0] if is_single else np.array(self.choices, dtype=object)
        return np.asarray(values[chosen])


class SpeakingPolicy:
    """A policy that takes rows like those of its log, and answers in that log's units and words.

    With a history, each call is the next step of the same rows, and `reset` begins anew.
    """

    def __init__(self, on_arrays: Any, vocabulary: Vocabulary) -> None:
        self.on_arrays, self.vocabulary = on_arrays, vocabulary
        self._recent: deque[Array] = deque(maxlen=vocabulary.history)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "on_arrays"), name)

    def reset(self, count: int = 1, seed: int = 0) -> None:
        self._recent.clear()
        if hasattr(self.on_arrays, "reset"):
            self.on_arrays.reset(count, seed)

    def _is_encoded(self, rows: Any) -> bool:
        """Whether these are arrays as agents get them, and cannot be the table's own values."""
        words = self.vocabulary
        if not isinstance(rows, np.ndarray) or rows.dtype.kind not in "iuf":
            return False
        if words.discrete_observations:
            return isinstance((words.observations[0].categories or [0])[0], str)
        return rows.shape[1:] == (len(words.feature_names()),) != (len(words.observations),)

    def _encoded(self, rows: Any) -> Array:
        import pandas as pd

        names = [feature.name for feature in self.vocabulary.observations]
        if self._is_encoded(rows):
            return np.asarray(rows)
        frame = pd.DataFrame(
            [rows] if isinstance(rows, dict) and not any(map(np.ndim, rows.values())) else rows
        )
        if isinstance(frame.columns, pd.RangeIndex) and frame.shape[1] == len(names):
            frame.columns = pd.Index(names)
        found = {key(name): name for name in frame.columns}
        if missing := [name for name in names if key(name) not in found]:
            raise InputError(
                f"The policy needs the columns {', '.join(names)}, and these rows lack {missing[0]}."
            )
        columns = [frame[found[key(name)]] for name in names]
        for feature, values in zip(self.vocabulary.observations, columns, strict=True):
            numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
            if (wrong := feature.indices(values) < 0 if feature.categories else ~np.isfinite(numbers)).any():
                raise InputError(
                    f"{feature.name} is {values[wrong].iloc[0]!r}, which is like nothing in the log."
                )
        now = self.vocabulary.encode(columns)
        if self.vocabulary.discrete_observations:
            return now[:, 0].astype(np.int64)
        if self.vocabulary.history > 1 and self._recent and len(self._recent[0]) != len(now):
            raise InputError("With a history, each call needs the same rows. Call reset() to begin anew.")
        self._recent.extendleft([now] * (1 if self._recent else self.vocabulary.history))
        return np.concatenate(self._recent, axis=1)

    def act(self, rows: Any) -> Array:
        """`rows` is a DataFrame, a dict, a list of dicts, or an array with the observations' columns."""
        return self.vocabulary.decode(np.asarray(self.on_arrays.act(self._encoded(rows))))
