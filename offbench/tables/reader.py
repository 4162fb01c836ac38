"""A table as `Data`. Every assumption, and every row that is left out, becomes a note."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from gymnasium.spaces import Discrete

from offbench.data import Array, Data, DataError, FlatSpace
from offbench.data.reading import check_size, note
from offbench.tables import spaces
from offbench.tables.layout import Columns, Layout
from offbench.tables.order import Order
from offbench.tables.rows import Rows
from offbench.tables.vocabulary import Vocabulary


class _Steps(NamedTuple):
    rows: Array
    observations: Array
    next_observations: Array
    terminated: Array
    ends: Array
    lost_last_rows: bool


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


def _vocabulary(table: Rows, layout: Layout, is_process: bool) -> Vocabulary:
    roles = table.columns.roles
    observed = {
        now: pd.concat([table.values[name][~table.bad] for name in (now, *roles["next_obs"][n : n + 1])])
        for n, now in enumerate(roles["obs"])
    }
    features, is_state = spaces.features(observed, layout)
    width = 1 if is_state else sum(len(feature.categories or [0]) for feature in features)
    check_size(len(table.numbers), layout.history * width, len(roles["action"]))
    return Vocabulary(
        observations=features,
        discrete_observations=is_state,
        history=layout.history,
        actions=roles["action"],
        choices=table.discrete and table.discrete[0],
        discount=layout.discount,
        horizon=1,
        in_time_order=table.order.in_time_order,
        is_process=is_process,
    )


def _steps(table: Rows, vocabulary: Vocabulary, terminated: Array) -> _Steps:
    """Pair each row with what followed it."""
    order, roles = table.order, table.columns.roles
    now = vocabulary.encode([table.values[name] for name in roles["obs"]])[order.rows]
    bad, only_observed = table.bad[order.rows], table.only_observed[order.rows]
    goes_on = ~(order.last | order.gap_after | terminated | np.roll(bad, -1))
    following = np.where(goes_on[:, None], np.roll(now, -1, axis=0), now)
    terminated = terminated | (goes_on & np.roll(only_observed & terminated, -1))
    has_next = goes_on | terminated
    if roles["next_obs"]:
        stated = vocabulary.encode([table.values[name] for name in roles["next_obs"]])[order.rows]
        has_next, stated = np.ones_like(has_next), np.where(np.isnan(stated), following, stated)
        if (jumps := goes_on & ~np.isclose(stated, following, rtol=1e-5, atol=0).all(1)).any():
            note(
                f"{jumps.sum():,} rows' next observation is not the next row's, so their "
                "episodes are cut there."
            )
        following, goes_on = np.where((goes_on & ~jumps)[:, None], following, stated), goes_on & ~jumps
    kept = has_next & ~bad & ~only_observed
    if len(unused := order.rows[~kept & ~bad]):
        note(
            f"{len(unused):,} rows, from row {table.numbers[unused].min():,} on, only "
            "say where the step before "
            "them led, since nothing follows them. Their rewards, "
            f"{np.nansum(table.rewards[unused]):g} in all, "
            "are not used (--next-obs, --ends)."
        )
    if not kept.any():
        raise DataError("No row has a next observation or ends its episode (--episode, --ends, --next-obs).")
    ends = ~(goes_on & np.roll(kept, -1)) | terminated
    return _Steps(
        order.rows[kept], now[kept], following[kept], terminated[kept], ends[kept], bool(len(unused))
    )


def _actions(table: Rows, rows: Array, vocabulary: Vocabulary, layout: Layout) -> tuple[Array, FlatSpace]:
    if table.discrete:
        choices, numbers = table.discrete
        numbered = np.zeros(len(table.numbers), dtype=np.int64)
        numbered[table.acted] = numbers + vocabulary.first_action
        return numbered[rows], Discrete(len(choices), start=vocabulary.first_action)
    actions = np.stack([table.values[name].to_numpy(np.float32)[rows] for name in vocabulary.actions], axis=1)
    return actions, spaces.action_bounds(vocabulary.actions, actions, layout)


def read(source: Path | pd.DataFrame, layout: Layout) -> tuple[Data, Vocabulary]:
    table = Rows(source, layout)
    terminated, is_process = _endings(table.order, table.columns, layout, table.flags)
    vocabulary = _vocabulary(table, layout, is_process)
    steps = _steps(table, vocabulary, terminated)
    lengths = np.diff(np.flatnonzero(steps.ends), prepend=-1)
    timesteps = np.arange(len(steps.rows)) - np.repeat(lengths.cumsum() - lengths, lengths)
    now, following = _with_history(steps.observations, steps.next_observations, timesteps, layout.history)
    if is_state := vocabulary.discrete_observations:
        now, following = now[:, 0].astype(np.int64), following[:, 0].astype(np.int64)
    actions, action_space = _actions(table, steps.rows, vocabulary, layout)
    horizon = _horizon(lengths, steps.terminated[steps.ends], steps.lost_last_rows, layout, is_process)
    note(f"Its {len(table.numbers):,} rows give {len(steps.rows):,} steps in {len(lengths):,} episodes.")
    data = Data(
        observations=now,
        actions=actions,
        rewards=table.rewards[steps.rows].astype(np.float32),
        next_observations=following,
        terminations=steps.terminated,
        truncations=steps.ends & ~steps.terminated,
        timesteps=timesteps,
        log_probs=None if table.log_probs is None else table.log_probs[steps.rows].astype(np.float32),
        horizon=horizon,
        observation_space=spaces.observation_space(vocabulary.observations, is_state, now.shape[-1]),
        action_space=action_space,
    )
    return data, vocabulary.model_copy(update={"horizon": horizon})
