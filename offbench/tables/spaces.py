"""Decide what a table's observations and actions are: numbers or categories, discrete or continuous."""

from typing import Any

import numpy as np
import pandas as pd
from gymnasium.spaces import Box, Discrete

from offbench.data import Array, DataError, FlatSpace
from offbench.data.reading import note
from offbench.tables.cells import Cells
from offbench.tables.layout import Layout, key
from offbench.tables.vocabulary import Feature, Value, folded

FEW_VALUES = 32
MAX_CATEGORIES = 1000
"""Of actions, or of an observation beside others."""
MAX_STATES = 20_000
ROWS_PER_STATE = 20


def column(cells: Cells, name: str, is_numeric: bool) -> "pd.Series[Any]":
    return pd.Series(cells.numbers(name)) if is_numeric else cells.words(name).reset_index(drop=True)


def _categories(name: str, values: "pd.Series[Any]", limit: int) -> list[Value]:
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    found = counts.index.to_series()
    if pd.api.types.is_numeric_dtype(values):
        categories: list[Value] = [int(v) if v == int(v) else float(v) for v in sorted(found)]
    else:
        # Each in its most common spelling.
        categories = list(found.groupby(folded(found).to_numpy()).first())
    if len(categories) > limit:
        raise DataError(
            f"{name} has {len(categories):,} categories, such as "
            f"{categories[0]!r:.40}; the limit is {limit:,}."
        )
    return categories


def _are_codes(values: "pd.Series[Any]", most: int) -> bool:
    known = values.dropna()
    return not pd.api.types.is_numeric_dtype(values) or bool(
        (known % 1 == 0).all() and known.nunique() <= most
    )


def _some(values: list[Any]) -> str:
    return ", ".join(map(str, values[:8])) + ", …" * (len(values) > 8)


def features(columns: dict[str, "pd.Series[Any]"], layout: Layout) -> tuple[list[Feature], bool]:
    """The observations, and whether they are one discrete state."""
    first, coded = next(iter(columns.values())), set(map(key, layout.categories))
    if unknown := coded - set(map(key, columns)):
        raise DataError(f"--categories names {min(unknown)}, which is not among the observations.")
    can_be_state = len(columns) == 1 and layout.history == 1
    if layout.obs_kind == "discrete" and not can_be_state:
        raise DataError(
            "A discrete state is one column, with no history. --categories marks several as codes."
        )
    most = min(MAX_STATES, max(FEW_VALUES, len(first) // ROWS_PER_STATE))
    is_state = can_be_state and (bool(coded) or _are_codes(first, most))
    is_state = layout.obs_kind == "discrete" if layout.obs_kind else is_state
    found = []
    for name, values in columns.items():
        has_categories = is_state or key(name) in coded or not pd.api.types.is_numeric_dtype(values)
        limit = MAX_STATES if is_state else MAX_CATEGORIES
        found.append(
            Feature(name=name, categories=_categories(name, values, limit) if has_categories else None)
        )
    if is_state:
        states = found[0].categories or []
        note(
            f"{found[0].name} is a discrete state with {len(states):,} values: {_some(states)} (--obs-kind)."
        )
        return found, True
    numbers = [feature.name for feature in found if feature.categories is None]
    parts = [f"the numbers {_some(numbers)}"] * bool(numbers)
    parts += [f"the category {f.name} ({_some(f.categories)})" for f in found if f.categories]
    stacked = f", from the last {layout.history} steps" * (layout.history > 1)
    note(f"The observations are {'; '.join(parts)}{stacked} (--categories, --history).")
    return found, False


def observation_space(found: list[Feature], is_state: bool, width: int) -> FlatSpace:
    if is_state:
        return Discrete(len(found[0].categories or []), start=found[0].first_code)
    return Box(-np.inf, np.inf, (width,))


def discrete_actions(
    columns: dict[str, "pd.Series[Any]"], layout: Layout
) -> tuple[list[list[Value]], Array] | None:
    """The combinations that were logged, and each row's number among them. None for continuous actions."""
    words = [name for name, values in columns.items() if not pd.api.types.is_numeric_dtype(values)]
    is_codes = all(_are_codes(values, FEW_VALUES) for values in columns.values())
    is_few = is_codes and (bool(words) or len(pd.DataFrame(columns).drop_duplicates()) <= FEW_VALUES)
    kind = layout.action_kind or ("discrete" if is_few and not layout.action_bounds else "continuous")
    if kind == "continuous":
        if words:
            raise DataError(
                f"The actions are continuous, but {words[0]} has words (--action, --action-kind)."
            )
        return None
    each = [
        Feature(name=name, categories=_categories(name, v, MAX_CATEGORIES)) for name, v in columns.items()
    ]
    codes = np.zeros(len(next(iter(columns.values()))), dtype=np.int64)
    for feature in each:
        codes = pd.factorize(codes * MAX_CATEGORIES + feature.indices(columns[feature.name]), sort=True)[0]
    examples = np.unique(codes, return_index=True)[1]
    if len(examples) > MAX_CATEGORIES:
        raise DataError(f"Its actions have {len(examples):,} combinations; the limit is {MAX_CATEGORIES:,}.")
    values = [[(f.categories or [])[n] for n in f.indices(columns[f.name].iloc[examples])] for f in each]
    choices = [list(choice) for choice in zip(*values, strict=True)]
    shown = ["/".join(map(str, choice)) for choice in choices]
    note(f"The actions are discrete, with {len(choices)} values: {_some(shown)} (--action-kind).")
    return choices, codes


def action_bounds(names: list[str], actions: Array, layout: Layout) -> Box:
    low, high = actions.min(0), actions.max(0)
    if layout.action_bounds:
        if len(layout.action_bounds) != 2 * len(names):
            raise DataError(f"--action-bounds needs a low and a high for each of {', '.join(names)}.")
        low, high = np.array(layout.action_bounds, dtype=np.float32).reshape(-1, 2).T
    ranges = [f"{name} from {a:g} to {b:g}" for name, a, b in zip(names, low, high, strict=True)]
    note(f"The actions are continuous: {_some(ranges)} (--action-kind, --action-bounds).")
    return Box(low, high)
