"""One plain answer: is the policy better than the logged behaviour?"""

from typing import Any

from offbench.ope.finding import Estimate, Interval

BETTER, WORSE, UNKNOWN = "better", "worse", "the data can't tell"

WEIGHTED, DIRECT = ["wdr", "dr", "wis", "wpdis", "pdis", "is"], ["fqe", "model"]
"""The first trusted one speaks for its kind. The order is fixed, so that no result picks its own judge."""


def _basis(estimates: dict[str, Estimate]) -> str | None:
    weighted, direct = (
        next((name for name in kind if estimates.get(name, {}).get("trusted")), None)
        for kind in (WEIGHTED, DIRECT)
    )
    if not (weighted and direct):
        return weighted or direct
    # The direct method assumes more. It is used where it is the sharper, unless the weights contradict it.
    check, sharp = estimates[weighted], estimates[direct]
    is_sharper = sharp["high"] - sharp["low"] < 0.5 * (check["high"] - check["low"])
    return direct if is_sharper and check["low"] <= sharp["value"] <= check["high"] else weighted


def verdict(
    estimates: dict[str, Estimate],
    gains: dict[str, Interval | None],
    logged: Interval | None,
    lower_bound: float | None,
) -> dict[str, Any]:
    basis, answer = _basis(estimates), UNKNOWN
    if basis is None:
        # The direct estimate is the last resort, so its obstacle is the one to name.
        name = "fqe" if "fqe" in estimates else next(iter(estimates))
        obstacle = estimates[name].get("unavailable") or estimates[name]["doubts"][0]
        reason = f"no estimate can be trusted; for {name}, {obstacle}"
    elif logged is None:
        reason = "the log does not show the behaviour's own value"
    else:
        ours = Interval(*(estimates[basis][part] for part in Interval._fields))
        gain = gains[basis] or ours.minus(logged)
        # Rounding must not pass for a gain.
        slack = 1e-6 * max(abs(ours.value), abs(logged.value))
        answer = BETTER if gain.low > slack else WORSE if gain.high < -slack else UNKNOWN
        reason = f"by {basis}, it gains {gain.low:+z.3g} to {gain.high:+z.3g}"
        reason += f" on the behaviour's {logged.value:z.4g}"
    return {
        "answer": answer,
        "reason": reason,
        "basis": basis,
        "behaviour": logged and logged._asdict(),
        "lower_bound": lower_bound,
    }
