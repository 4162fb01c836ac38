"""A table's rows, parsed, checked and in order."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from offbench.data import Array, DataError
from offbench.data.reading import note
from offbench.tables import files, spaces
from offbench.tables.cells import Cells
from offbench.tables.layout import Columns, Layout
from offbench.tables.order import arrange

SHOWN_FAULTS = 8


def _log_probs(cells: Cells, columns: Columns, are_densities: bool) -> Array | None:
    if (name := columns.one("propensity") or columns.one("log_prob")) is None:
        note("It has no action probabilities, so estimators will fit them (--propensity, --log-prob).")
        return None
    values = cells.numbers(name)
    if name == columns.one("propensity"):
        allowed = "a density above 0" if are_densities else "a probability in (0, 1]"
        cells.flag_rows(
            name, (values <= 0) | ((values > 1 + 1e-6) & (not are_densities)), f"is not {allowed}"
        )
        return np.asarray(np.log(np.where(values > 0, values, 1)))
    cells.flag_rows(name, (values > 1e-6) & (not are_densities), "is not the logarithm of a probability")
    return values


def _unusable(cells: Cells, excused: dict[str, Array]) -> Array:
    """A mask of the rows with faults. They stop the import unless they are to be skipped."""
    faults = [replace(f, rows=f.rows & ~excused.get(f.column, np.False_)) for f in cells.faults]
    faults = sorted((fault for fault in faults if fault.rows.any()), key=lambda fault: fault.rows.argmax())
    told = [cells.describe(fault) for fault in faults[:SHOWN_FAULTS]]
    told += [f"There are {len(faults) - SHOWN_FAULTS} more kinds of fault."] * (len(faults) > SHOWN_FAULTS)
    bad: Array = np.any([np.zeros(len(cells.frame), dtype=bool), *(fault.rows for fault in faults)], axis=0)
    if faults and (bad.all() or not cells.layout.skip_bad_rows):
        remedy = "Correct them, or leave such rows out with `offbench datasets import --skip-bad-rows`."
        raise DataError("\n".join(["Some rows cannot be used.", *told, remedy]))
    if faults:
        note(f"Skipped {bad.sum():,} rows, and cut their episodes there. {' '.join(told)}")
    return bad


class Rows:
    """Each array has an entry for each row of the table, in the table's own order."""

    def __init__(self, source: Path | pd.DataFrame, layout: Layout) -> None:
        frame = files.read(source, layout)
        self.numbers, self.columns = frame.index, Columns.find(list(frame.columns), layout)
        columns, roles = self.columns, self.columns.roles
        if columns.unused:
            note(f"These columns are not used: {', '.join(columns.unused[:30])}.")
        cells = Cells(frame, layout, [n for role, names in roles.items() if role != "episode" for n in names])
        is_numeric = {name: cells.is_numeric(name) for name in roles["obs"] + roles["action"]}
        is_numeric |= {
            after: is_numeric[now] for now, after in zip(roles["obs"], roles["next_obs"], strict=False)
        }
        self.values = {name: spaces.column(cells, name, numeric) for name, numeric in is_numeric.items()}
        self.rewards = cells.numbers(roles["reward"][0])
        self.flags = {
            role: cells.flags(name) if (name := columns.one(role)) else np.zeros(len(frame), dtype=bool)
            for role in ("terminated", "truncated")
        }
        self.order = arrange(cells, columns, self.flags["terminated"] | self.flags["truncated"])

        self.acted = np.all([self.values[name].notna() for name in roles["action"]], axis=0)
        actions = {name: self.values[name][self.acted] for name in roles["action"]}
        self.discrete = spaces.discrete_actions(actions, layout) if self.acted.any() else None
        self.log_probs = _log_probs(cells, columns, are_densities=self.discrete is None)
        bounds = layout.action_bounds if self.discrete is None else []
        for name, low, high in zip(roles["action"], bounds[::2], bounds[1::2], strict=False):
            outside = (self.values[name] < low) | (self.values[name] > high)
            cells.flag_rows(name, outside.to_numpy(), "is outside --action-bounds")

        # A last row with no action only says where its episode ended. Nothing follows a termination.
        is_last = np.isin(np.arange(len(frame)), self.order.rows[self.order.last])
        self.only_observed = is_last & ~self.acted & ~(np.abs(self.rewards) > 0)
        for name in roles["action"] if self.only_observed.any() else []:
            self.only_observed &= cells.blank(name)
        unneeded = [name for role in ("action", "reward", "propensity", "log_prob") for name in roles[role]]
        excused = dict.fromkeys(unneeded, self.only_observed)
        excused |= dict.fromkeys(roles["next_obs"], self.only_observed | self.flags["terminated"])
        self.bad = _unusable(cells, excused)
