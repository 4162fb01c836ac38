"""Off-policy evaluation: a policy's discounted return from the start states, estimated from the log alone.

Each estimator is a function of `data` and `policy`, with the options of `evaluate`. It gives `value`, `low`
and `high` with diagnostics, or else why it is `unavailable`.
"""

from collections.abc import Callable, Iterable
from typing import Any

from offbench.data import Data
from offbench.errors import InputError
from offbench.ope.assessment import Assessment
from offbench.ope.finding import Estimate
from offbench.ope.study import Study

__all__ = ["DEFAULT", "ESTIMATORS", "dr", "evaluate", "fqe", "is_", "model", "pdis", "wdr", "wis", "wpdis"]

ESTIMATORS = ["is", "wis", "pdis", "wpdis", "fqe", "model", "dr", "wdr"]
DEFAULT = [name for name in ESTIMATORS if name != "model"]


def estimator_names(given: str | Iterable[str] | None) -> list[str]:
    """From names, or a text of names with commas, or `default`, `all` or `none`."""
    parts = given.split(",") if isinstance(given, str) else given or []
    groups = {"default": DEFAULT, "all": ESTIMATORS, "none": []} | {name: [name] for name in ESTIMATORS}
    names = [part.strip().lower() for part in parts]
    if unknown := [name for name in names if name not in groups]:
        raise InputError(
            f"There is no estimator {unknown[0]!r}. Give {', '.join(ESTIMATORS)}, default, all or none."
        )
    return list(dict.fromkeys(member for name in names for member in groups[name]))


def evaluate(
    data: Data, policy: Any, *, discount: float, estimators: str | Iterable[str] = "default", **options: Any
) -> dict[str, Any]:
    """The `estimates` by name, a `verdict` on whether the policy beats the log, and its `departures` from it.

    Pass `held_out=True` if the policy was neither trained nor chosen on `data`. `Study` has more options.
    """
    if not (names := estimator_names(estimators)):
        raise InputError("Give at least one estimator.")
    return Assessment(Study(data, discount, **options), policy).report(names)


def _alone(name: str) -> Callable[..., Estimate]:
    def estimator(data: Data, policy: Any, *, discount: float, **options: Any) -> Estimate:
        return Assessment(Study(data, discount, **options), policy).estimates([name])[0][name]

    estimator.__name__, estimator.__doc__ = (
        name,
        f"The estimate `{name}`. The options are those of `evaluate`.",
    )
    return estimator


is_, wis, pdis, wpdis, fqe, model, dr, wdr = map(_alone, ESTIMATORS)
