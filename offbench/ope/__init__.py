"""Off-policy evaluation: a policy's discounted return from the start states, estimated from the log alone."""

from collections.abc import Callable
from typing import Any

from offbench.data import Data
from offbench.ope.common import Answers, Estimate, Fitting, unavailable
from offbench.ope.queries import HISTORY_REASON, ask

__all__ = ["ESTIMATORS", "HISTORY_REASON", "Answers", "Estimate", "Fitting", "ask", "fqe", "unavailable"]


def _fqe(data: Data, answers: Answers, fitting: Fitting) -> Estimate:
    # Imported here, so that a tabular task does without PyTorch.
    if answers.table is not None:
        from offbench.ope.tabular import tabular_fqe

        return tabular_fqe(data, answers.table, fitting)
    from offbench.ope.neural import neural_fqe

    return neural_fqe(data, answers, fitting)


ESTIMATORS: dict[str, Callable[[Data, Answers, Fitting], Estimate]] = {"fqe": _fqe}


def fqe(
    data: Data, policy: Any, *, discount: float, seed: int = 0, steps: int | None = None, device: str = "cpu"
) -> Estimate:
    """Fitted Q evaluation over `data.horizon` steps: `value`, `low` and `high`, or else `unavailable`."""
    if hasattr(policy, "observe"):
        return unavailable(HISTORY_REASON)
    return _fqe(data, ask(data, policy, seed), Fitting(discount, seed, device, steps))
