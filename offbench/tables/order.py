"""Put a table's rows in order, and find where its episodes begin and end."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from offbench.data import Array, DataError
from offbench.data.reading import note
from offbench.tables.cells import Cells
from offbench.tables.layout import Columns

REGULAR_GAP, IRREGULAR_GAP = 1.5, 20
"""In usual intervals: where a process is cut."""


@dataclass(frozen=True)
class Order:
    rows: Array
    """Positions in the table, by episode and then by step. The episode that began first comes first."""
    last: Array
    """For each of them, whether its episode ends with it."""
    gap_after: Array
    """Whether steps are missing between it and the next."""
    in_time_order: bool


def _gap_limit(cells: Cells, intervals: Array, are_dates: bool) -> float:
    if (given := cells.layout.max_gap) is not None:
        try:
            return float(given)
        except ValueError:
            if not are_dates or pd.isna(limit := pd.to_timedelta(given, errors="coerce")):
                raise DataError(
                    f"--max-gap is a number, or for dates a span such as 15min, not {given!r}."
                ) from None
            return float(limit.total_seconds())
    usual = float(np.median(intervals))
    return usual * (REGULAR_GAP if np.mean(abs(intervals - usual) <= 0.2 * usual) >= 0.8 else IRREGULAR_GAP)


def arrange(cells: Cells, columns: Columns, flagged: Array) -> Order:
    """`flagged` rows end their episodes. Rows that have no place in the order are left out, as faults."""
    episode, step, time = (columns.one(role) for role in ("episode", "step", "time"))
    count, known = len(cells.frame), len(cells.faults)
    codes = cells.labels(episode) if episode else np.zeros(count, dtype=int)
    steps = cells.numbers(step) if step else None
    times, are_dates = cells.times(time) if time else (None, False)
    rows = np.flatnonzero(
        ~np.any([np.zeros(count, dtype=bool), *(f.rows for f in cells.faults[known:])], axis=0)
    )
    if not len(rows):
        return Order(rows, rows > 0, rows > 0, False)

    # Without labels, step numbers that repeat count within episodes: times or the file order them.
    counts_within = steps is not None and not episode and len(np.unique(steps[rows])) < len(rows)
    clock, clock_name = (steps, step) if steps is not None and not counts_within else (times, time)
    keys = [clock if clock is not None else np.arange(count), codes]
    if times is not None and episode:
        keys.append(pd.Series(times).groupby(codes).transform("min").to_numpy())
    rows = rows[np.lexsort([each[rows] for each in keys])]
    last = np.append(np.diff(codes[rows]) != 0, True)
    if counts_within and steps is not None:
        last[:-1] |= np.diff(steps[rows]) <= 0
    if clock is not None and clock_name and cells.layout.ends != "every-row":
        repeats = np.flatnonzero((np.diff(clock[rows]) == 0) & ~last[:-1])
        twins = f"is that of row {cells.frame.index[rows[repeats[0]]]:,} too" if len(repeats) else ""
        cells.flag_rows(
            clock_name, np.isin(np.arange(count), rows[repeats + 1]), f"{twins}, in the same episode"
        )
    if episode:
        early = np.isin(np.arange(count), rows[flagged[rows] & ~last])
        flag = columns.one("terminated") or columns.one("truncated") or episode
        cells.flag_rows(flag, early, "ends an episode that has later rows")
    last |= flagged[rows]

    gap_after = np.zeros(len(rows), dtype=bool)
    for values, name in ((steps, step), (times, time)):
        is_asked = name == time and cells.layout.max_gap is not None
        if values is None or last.all() or (name == time and (episode or step) and not is_asked):
            continue
        intervals = np.diff(values[rows])
        usual = intervals[~last[:-1]]
        limit = _gap_limit(cells, usual, are_dates) if name == time else REGULAR_GAP * float(np.median(usual))
        if (found := (intervals > limit) & ~last[:-1]).any() or name == time:
            span = f"{limit:g} s" if name == time and are_dates else f"{limit:g}"
            option = " (--max-gap)" * (name == time)
            note(
                f"Where {name} jumps by over {span}, the log is cut, as by a time limit: "
                f"{found.sum():,} times{option}."
            )
        gap_after[:-1] |= found
    if clock is None:
        note("With no step or time to go by, rows are taken in the order of the table (--step, --time).")
    return Order(rows, last, gap_after, times is not None)
