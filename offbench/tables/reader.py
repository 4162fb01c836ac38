"""A table as `Data`. Every assumption, and every row that is left out, becomes a note."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from gymnasium.spaces import Discrete

from offbench.data import Array, Data, DataError, FlatSpace
from offbench.data.reading import check_size, note
from offbench.tables import files, spaces
from offbench.tables.cells import Cells
from offbench.tables.layout import Columns, Layout
from offbench.tables.order import Order, arrange
from offbench.tables.vocabulary import Vocabulary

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


def _endings(order: Order, columns: Columns, layout: Layout, flags: dict[str, Array]) -> tuple[Array, bool]:
    """Which of the ordered rows terminate, and whether the log is one process with no episodes."""
    marked = flags["terminated"][order.rows]
    has_episodes = bool(columns.one("episode")) or order.last.sum() > 1
    if layout.ends == "every-row":
        note("Each row is an episode of its own (--ends).")
        return np.ones_like(marked), False
    if layout.ends is None and columns.one("terminated"):
        note(f"Episodes terminate where {columns.one('terminated')} says so, and are cut short elsewhere.")
        return marked, not (has_episodes or marked.any())
    is_final = has_episodes and not flags["truncated"][order.rows][order.last].all()
    if layout.ends == "terminated" or (layout.ends is None and is_final):
        note("An episode's last row terminates it: nothing is earned after that (--ends).")
        return marked | (order.last & ~flags["truncated"][order.rows]), False
    note(
        "Episodes are cut short, as by a time limit (--ends)."
        if has_episodes
        else "It is one continuous process (--episode, --ends)."
    )
    return marked, not has_episodes


def _horizon(
    lengths: Array, terminated: Array, lost_last_rows: bool, layout: Layout, is_process: bool
) -> int:
    horizon = int(lengths.max())
    if is_process:
        # Long enough to hold 99% of a discounted sum, and short enough for most rows to lie in a whole one.
        reach = math.ceil(math.log(0.01) / math.log(layout.discount)) if layout.discount < 1 else 1000
        typical = np.sort(lengths)[np.searchsorted(np.sort(lengths).cumsum(), lengths.sum() / 2)]
        horizon = min(reach, int(typical) if typical > 1 else reach)
    elif lost_last_rows and (lengths[~terminated] == horizon - 1).any():
        horizon -= 1
    horizon = layout.horizon or horizon
    note(
        f"A value is the sum of up to {horizon:,} rewards, discounted by "
        f"{layout.discount:g} (--horizon, --discount)."
    )
    return horizon


def _with_history(now: Array, following: Array, timesteps: Array, count: int) -> tuple[Array, Array]:
    """The newest first. Before an episode's start, its first observation stands in."""
    if count == 1:
        return now, following
    earlier = [now[np.arange(len(now)) - np.minimum(ago, timesteps)] for ago in range(count)]
    return np.concatenate(earlier, axis=1), np.concatenate([following, *earlier[:-1]], axis=1)


def read(source: Path | pd.DataFrame, layout: Layout) -> tuple[Data, Vocabulary]:
    frame = files.read(source, layout)
    columns = Columns.find(list(frame.columns), layout)
    roles, count = columns.roles, len(frame)
    if columns.unused:
        note(f"These columns are not used: {', '.join(columns.unused[:30])}.")
    cells = Cells(frame, layout, [n for role, names in roles.items() if role != "episode" for n in names])
    is_numeric = {name: cells.is_numeric(name) for name in roles["obs"] + roles["action"]}
    is_numeric |= {
        after: is_numeric[now] for now, after in zip(roles["obs"], roles["next_obs"], strict=False)
    }
    values = {name: spaces.column(cells, name, numeric) for name, numeric in is_numeric.items()}
    rewards = cells.numbers(roles["reward"][0])
    flags = {
        role: cells.flags(name) if (name := columns.one(role)) else np.zeros(count, dtype=bool)
        for role in ("terminated", "truncated")
    }
    order = arrange(cells, columns, flags["terminated"] | flags["truncated"])

    acted = np.all([values[name].notna() for name in roles["action"]], axis=0)
    chosen = (
        spaces.discrete_actions({name: values[name][acted] for name in roles["action"]}, layout)
        if acted.any()
        else None
    )
    log_probs = _log_probs(cells, columns, are_densities=chosen is None)
    for name, low, high in zip(
        roles["action"], layout.action_bounds[::2], layout.action_bounds[1::2], strict=False
    ):
        if chosen is None:
            cells.flag_rows(
                name, ((values[name] < low) | (values[name] > high)).to_numpy(), "is outside --action-bounds"
            )

    # A last row with no action only says where its episode ended. Nothing follows a termination.
    only_observed = np.isin(np.arange(count), order.rows[order.last]) & ~acted & ~(np.abs(rewards) > 0)
    only_observed &= (
        np.all([cells.blank(name) for name in roles["action"]], axis=0) if only_observed.any() else False
    )
    unneeded = [n for role in ("action", "reward", "propensity", "log_prob", "next_obs") for n in roles[role]]
    excused = dict.fromkeys(unneeded, only_observed) | dict.fromkeys(
        roles["next_obs"], only_observed | flags["terminated"]
    )
    bad = _unusable(cells, excused)
    terminated, is_process = _endings(order, columns, layout, flags)

    observed = {
        now: pd.concat([values[name][~bad] for name in (now, *roles["next_obs"][n : n + 1])])
        for n, now in enumerate(roles["obs"])
    }
    features, is_state = spaces.features(observed, layout)
    check_size(
        count,
        layout.history * sum(len(f.categories or [0]) if not is_state else 1 for f in features),
        len(roles["action"]),
    )
    vocabulary = Vocabulary(
        observations=features,
        discrete_observations=is_state,
        history=layout.history,
        actions=roles["action"],
        choices=chosen and chosen[0],
        discount=layout.discount,
        horizon=1,
        in_time_order=order.in_time_order,
        is_process=is_process,
    )
    now = vocabulary.encode([values[name] for name in roles["obs"]])[order.rows]
    bad, only_observed = bad[order.rows], only_observed[order.rows]
    goes_on = ~(order.last | order.gap_after | terminated | np.roll(bad, -1))
    following = np.where(goes_on[:, None], np.roll(now, -1, axis=0), now)
    terminated = terminated | (goes_on & np.roll(only_observed & terminated, -1))
    has_next = goes_on | terminated
    if roles["next_obs"]:
        stated = vocabulary.encode([values[name] for name in roles["next_obs"]])[order.rows]
        has_next, stated = np.ones_like(has_next), np.where(np.isnan(stated), following, stated)
        if (jumps := goes_on & ~np.isclose(stated, following, rtol=1e-5, atol=0).all(1)).any():
            note(
                f"{jumps.sum():,} rows' next observation is not the next row's, so their "
                "episodes are cut there."
            )
        following, goes_on = np.where((goes_on & ~jumps)[:, None], following, stated), goes_on & ~jumps
    kept = has_next & ~bad & ~only_observed
    if (last_rows := ~kept & ~bad).any():
        first = frame.index[order.rows[last_rows]].min()
        lost = np.nansum(rewards[order.rows[last_rows]])
        note(
            f"{last_rows.sum():,} rows, from row {first:,} on, only say where the "
            "step before them led, since "
            f"nothing follows them. Their rewards, {lost:g} in all, are not used (--next-obs, --ends)."
        )
    if not kept.any():
        raise DataError("No row has a next observation or ends its episode (--episode, --ends, --next-obs).")

    ends = ~(goes_on & np.roll(kept, -1))[kept] | terminated[kept]
    lengths = np.diff(np.flatnonzero(ends), prepend=-1)
    timesteps = np.arange(len(ends)) - np.repeat(lengths.cumsum() - lengths, lengths)
    rows, terminated = order.rows[kept], terminated[kept]
    observations: Any = _with_history(now[kept], following[kept], timesteps, layout.history)
    observations = [part[:, 0].astype(np.int64) if is_state else part for part in observations]
    action_space: FlatSpace
    if chosen:
        numbered = np.zeros(count, dtype=np.int64)
        numbered[acted] = chosen[1] + vocabulary.first_action
        actions, action_space = numbered[rows], Discrete(len(chosen[0]), start=vocabulary.first_action)
    else:
        actions = np.stack([values[name].to_numpy(np.float32)[rows] for name in roles["action"]], axis=1)
        action_space = spaces.action_bounds(roles["action"], actions, layout)
    horizon = _horizon(lengths, terminated[ends], bool(last_rows.any()), layout, is_process)
    note(f"Its {count:,} rows give {len(rows):,} steps in {len(lengths):,} episodes.")
    data = Data(
        observations=observations[0],
        actions=actions,
        rewards=rewards[rows].astype(np.float32),
        next_observations=observations[1],
        terminations=terminated,
        truncations=ends & ~terminated,
        timesteps=timesteps,
        log_probs=None if log_probs is None else log_probs[rows].astype(np.float32),
        horizon=horizon,
        observation_space=spaces.observation_space(features, is_state, observations[0].shape[-1]),
        action_space=action_space,
    )
    return data, vocabulary.model_copy(update={"horizon": horizon})
