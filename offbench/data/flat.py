"""Read an HDF5 file of flat arrays, one row per step: D4RL's layout, or either of d3rlpy's."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from offbench.data.dataset import Array, Data
from offbench.data.reading import check_size, damage_named, note
from offbench.data.spaces import DataError, FlatSpace

MAX_DISCRETE_VALUES = 10_000

_REQUIRED = ("observations", "actions", "rewards")
_VECTORS = ("observations", "next_observations", "actions")
# The first of each list that the file has is used.
_NAMES = {name: [name] for name in (*_REQUIRED, "next_observations", "episode_terminals")} | {
    "terminals": ["terminals", "terminations"],
    "timeouts": ["timeouts", "truncations"],
    "log_probs": ["infos/action_log_probs", "log_probs"],
}
_FLAGS = ("terminals", "timeouts", "episode_terminals")

Columns = dict[str, Array]


def read(path: Path, horizon: int | None = None, action_bound: float | None = None) -> Data:
    """By default the horizon is the longest episode, and the actions' bounds are the logged extremes."""
    import h5py

    with damage_named(), h5py.File(path) as file:
        columns = _episode_columns(file) if "num_episodes" in file else _flat_columns(file)
        discrete = bool(file["discrete_action"][()]) if "discrete_action" in file else None
    _check(columns)
    observation_space = _observation_space(columns)
    action_space = _action_space(columns["actions"], discrete, action_bound)
    for name in _VECTORS:
        if name in columns:
            columns[name] = _cast(columns[name], action_space if name == "actions" else observation_space)
    terminals, ends = _episode_ends(columns)
    if "next_observations" in columns:
        ends = ends | _unmarked_ends(columns, ends)
    else:
        columns, terminals, ends = _with_successors(columns, terminals, ends)
    starts = np.flatnonzero(np.roll(ends, 1))
    timesteps = np.arange(len(ends)) - np.repeat(starts, np.diff(starts, append=len(ends)))
    return Data(
        observations=columns["observations"],
        actions=columns["actions"],
        rewards=columns["rewards"].astype(np.float32),
        next_observations=columns["next_observations"],
        terminations=terminals,
        truncations=ends & ~terminals,
        timesteps=timesteps,
        log_probs=columns["log_probs"].astype(np.float32) if "log_probs" in columns else None,
        horizon=horizon or int(timesteps.max()) + 1,
        observation_space=observation_space,
        action_space=action_space,
    )


def _load(stored: dict[str, list[Any]]) -> Columns:
    """Join each column's pieces, once their shapes have shown that they fit in memory."""
    for name, pieces in stored.items():
        if not all(getattr(piece, "shape", None) and piece.dtype.kind in "biuf" for piece in pieces):
            raise DataError(f"Its {name} are not an array of numbers.")
    widths = {name: int(np.prod(pieces[0].shape[1:])) for name, pieces in stored.items()}
    for name, width in widths.items():
        if width < 1 or (width > 1 and name not in _VECTORS):
            raise DataError(f"Its {name} have {width} values in each row.")
    steps = max(sum(len(piece) for piece in pieces) for pieces in stored.values())
    check_size(steps, widths["observations"], widths["actions"])
    joined = {name: np.concatenate([piece[()] for piece in pieces]) for name, pieces in stored.items()}
    return {
        name: v.reshape(-1, widths[name]) if name in _VECTORS else v.ravel() for name, v in joined.items()
    }


def _flat_columns(file: Any) -> Columns:
    stored = {column: [file[name] for name in names if name in file][:1] for column, names in _NAMES.items()}
    missing = [name for name in _REQUIRED if not stored[name]]
    if missing or not any(stored[name] for name in _FLAGS):
        raise DataError(
            f"It has no {' and no '.join(missing or ['terminals'])}. A flat HDF5 log has the arrays "
            f"observations, actions, rewards, and terminals or timeouts; this one has {list(file)[:12]}."
        )
    return _load({name: pieces for name, pieces in stored.items() if pieces})


def _episode_columns(file: Any) -> Columns:
    """d3rlpy 2 numbers its arrays by episode."""
    episodes = range(int(file["num_episodes"][()]))
    if not episodes:
        raise DataError("It has no episodes.")
    if "observations_0_0" in file:
        raise DataError("Its observations are tuples. Join them into one array.")
    stored = {name: [file[f"{name}_{episode}"] for episode in episodes] for name in _REQUIRED}
    columns = _load(stored)
    lengths = np.array([[len(piece) for piece in pieces] for pieces in stored.values()])
    if len(uneven := np.flatnonzero((lengths != lengths[0]).any(axis=0) | (lengths[0] == 0))):
        raise DataError(f"Episode {uneven[0]} has no steps, or arrays of different lengths.")
    terminals, timeouts = np.zeros((2, lengths[0].sum()), dtype=bool)
    last = lengths[0].cumsum() - 1
    terminals[last] = [file[f"terminated_{episode}"][()] for episode in episodes]
    timeouts[last] = True
    return columns | {"terminals": terminals, "timeouts": timeouts}


def _check(columns: Columns) -> None:
    rows = len(columns["actions"])
    if rows == 0:
        raise DataError("It has no rows.")
    for name, values in columns.items():
        if len(values) != rows:
            raise DataError(f"It has {len(values):,} {name} for {rows:,} actions.")
        if not (usable := np.abs(values) <= np.finfo(np.float32).max).all():
            raise DataError(f"It has NaN or infinity in its {name}, at row {np.argwhere(~usable)[0, 0]}.")
        if name in _FLAGS and len(wrong := np.flatnonzero((values != 0) & (values != 1))):
            raise DataError(f"Its {name} must be 0 or 1, and row {wrong[0]} has {values[wrong[0]]}.")
    if columns.get("next_observations", columns["observations"]).shape != columns["observations"].shape:
        raise DataError("Its observations and next_observations differ in shape.")


def _is_index(values: Array) -> bool:
    return values.dtype.kind in "biu" and values.shape[1] == 1


def _discrete(values: Array, what: str) -> FlatSpace:
    if values.shape[1] != 1 or (values % 1).any():
        raise DataError(f"Its {what} are declared discrete, and are not one whole number in each row.")
    start = min(int(values.min()), 0)
    count = int(values.max()) - start + 1
    if count > MAX_DISCRETE_VALUES:
        raise DataError(
            f"Its {what} are integers that span {count:,} values, and the limit for discrete ones is "
            f"{MAX_DISCRETE_VALUES:,}. Number them from 0, or store them as floats if they are quantities."
        )
    return Discrete(count, start=start)


def _observation_space(columns: Columns) -> FlatSpace:
    both = [columns[name] for name in ("observations", "next_observations") if name in columns]
    if not all(map(_is_index, both)):
        return Box(-np.inf, np.inf, both[0].shape[1:])
    space = _discrete(np.concatenate(both), "observations")
    note(f"The observations are stored as integers, so they are taken as {space}.")
    return space


def _action_space(actions: Array, discrete: bool | None, bound: float | None) -> FlatSpace:
    if bound is not None:
        return Box(-bound, bound, actions.shape[1:])
    if discrete:
        return _discrete(actions, "actions")
    if discrete is None and _is_index(actions):
        space = _discrete(actions, "actions")
        note(f"The actions are stored as integers, so they are taken as {space}.")
        return space
    note("The actions are taken as continuous, between the lowest and the highest that are logged.")
    return Box(actions.min(axis=0).astype(np.float32), actions.max(axis=0).astype(np.float32))


def _cast(values: Array, space: FlatSpace) -> Array:
    if isinstance(space, Discrete):
        return values.ravel().astype(np.int64)
    return values.astype(np.float32, copy=False)


def _episode_ends(columns: Columns) -> tuple[Array, Array]:
    """The rows that terminate, and all that end an episode. The file may stop in the middle of one."""
    unset = np.zeros(len(columns["actions"]))
    terminals, timeouts, episode_terminals = (columns.get(name, unset) != 0 for name in _FLAGS)
    ends = terminals | timeouts | episode_terminals
    ends[-1] = True
    return terminals, ends


def _unmarked_ends(columns: Columns, ends: Array) -> Array:
    """Rows that do not lead to the next row, as where a log that stopped mid-episode is joined to another."""
    differs = columns["next_observations"][:-1] != columns["observations"][1:]
    unmarked: Array = np.append(differs if differs.ndim == 1 else differs.any(axis=1), False) & ~ends
    if unmarked.sum() > (~ends).sum() / 2:
        note(
            "Most rows do not lead to the next row. Each transition is kept as stored, and the flags alone "
            "mark episodes: if the rows are shuffled, episode returns and start states mean nothing."
        )
        return np.zeros_like(ends)
    if unmarked.any():
        note(f"Episodes that end without a flag, and are taken as cut short: {unmarked.sum():,}.")
    return unmarked


def _with_successors(columns: Columns, terminals: Array, ends: Array) -> tuple[Columns, Array, Array]:
    """Pair each row with the next of its episode. A row that only supplies a final observation is no step."""
    # d3rlpy 1 flags a terminal step, and flags again the row that closes its episode.
    doubled = np.zeros_like(ends)
    if "episode_terminals" in columns:
        closes = columns["episode_terminals"] != 0
        doubled[1:] = (terminals & ~closes)[:-1] & (terminals & closes)[1:]
    final_only = doubled | (ends & ~terminals)
    has_successor = ~ends | np.roll(doubled, -1)
    rows = np.flatnonzero(~final_only)
    if len(rows) == 0:
        raise DataError("None of its rows has a successor. It needs next_observations, or longer episodes.")
    if final_only.any():
        note(
            f"Of {len(ends):,} rows, {len(rows):,} are steps. The other {final_only.sum():,} only give an "
            f"episode its final observation; their rewards, {columns['rewards'][final_only].sum():,.6g} in "
            "all, are left out."
        )
    kept = {name: values[rows] for name, values in columns.items()}
    # Nothing is bootstrapped from a terminal step, so where its successor is unknown, it stands in itself.
    kept["next_observations"] = columns["observations"][rows + has_successor[rows]]
    return kept, terminals[rows], (ends | np.roll(final_only, -1))[rows]
