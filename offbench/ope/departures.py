"""Where a policy departs most from the log, with the evidence, for a person to audit."""

from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Discrete

from offbench.data import Array, Data

if TYPE_CHECKING:
    from offbench.ope.tabular import Chain

SHOWN = 10
PARTS = 5


def by_state(chain: "Chain", table: Array) -> list[dict[str, Any]]:
    """The states with the most changed steps: the action that loses most there, and that which gains."""
    counts, data = chain.counts, chain.study.data
    assert isinstance(data.observation_space, Discrete)
    assert isinstance(data.action_space, Discrete)
    states, actions = data.observations - data.observation_space.start, data.actions - data.action_space.start
    logged = np.bincount(states * table.shape[1] + actions, minlength=table.size).reshape(table.shape)
    shift = (table - logged / logged.sum(1, keepdims=True).clip(1)) * logged.any(1, keepdims=True)
    moved = shift.clip(0).sum(1) * logged.sum(1) / len(data)
    *_, (_, worth, _) = chain.backwards(len(chain.visits))
    found = []
    for state in np.argsort(-moved, kind="stable")[: min(SHOWN, np.count_nonzero(moved > 1e-6))]:
        line: dict[str, Any] = {
            "state": int(state + data.observation_space.start),
            "share": float(moved[state]),
        }
        for side, action in (("log", shift[state].argmin()), ("policy", shift[state].argmax())):
            rows = (states == state) & (actions == action)
            line |= {
                f"{side}_action": int(action + data.action_space.start),
                f"{side}_rows": int(rows.sum()),
                # Under a deadline a state has another value at each step.
                f"{side}_value": float(worth[counts.pairs[rows]].mean())
                if rows.any() and not chain.study.has_deadline
                else None,
            }
        found.append(line)
    return found


def by_feature(log: Data, actions: Array) -> list[dict[str, Any]]:
    """The fifths of an observation's range in which the policy's actions differ most from the log's."""
    is_discrete, found = isinstance(log.action_space, Discrete), []
    spread = log.actions.std(0).clip(1e-9)
    for feature, values in enumerate(log.observations.reshape(len(log), -1).T):
        edges = np.unique(np.quantile(values, np.arange(1, PARTS) / PARTS, method="lower"))
        parts = np.searchsorted(edges, values)
        for rows in (parts == part for part in np.unique(parts)):
            sides = log.actions[rows], actions[rows]
            if is_discrete:
                first = min(side.min() for side in sides)
                width = max(side.max() for side in sides) - first + 1
                shift = np.subtract(*(np.bincount(side - first, minlength=width) for side in sides[::-1]))
                gap, typical = (
                    shift.clip(0).sum() / rows.sum(),
                    [first + shift.argmin(), first + shift.argmax()],
                )
            else:
                typical = [side.mean(0, dtype=np.float64) for side in sides]
                gap = np.abs(np.subtract(*typical) / spread).mean()
            line = {
                "feature": feature,
                "from": values[rows].min(),
                "to": values[rows].max(),
                "rows": rows.sum(),
            }
            line |= {"gap": gap, "log_action": typical[0], "policy_action": typical[1]}
            found.append({name: np.asarray(value).tolist() for name, value in line.items()})
    return sorted((line for line in found if line["gap"] > 0), key=lambda line: -line["gap"])[:SHOWN]
