"""The switches of the policy-gradient learner."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from offbench.errors import InputError

Fraction = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """The defaults are PPO. docs/collect.md explains each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # The gradient estimator.
    credit: Literal["episode", "to-go", "gae"] = "gae"
    baseline: bool = True
    importance: Literal["episode", "step"] = "step"
    clip: PositiveFloat | None = 0.2
    discount: Fraction = 0.99
    trace_decay: Fraction = 0.95
    discount_steps: bool = False
    standardize: bool = True

    # The use of each batch.
    batch_steps: PositiveInt = 4000
    kept_batches: PositiveInt = 1
    epochs: PositiveInt = 10
    minibatches: PositiveInt = 16
    kl_limit: PositiveFloat | None = 0.05

    # The networks and their optimiser.
    actor_hidden: tuple[PositiveInt, ...] = (64, 64)
    critic_hidden: tuple[PositiveInt, ...] = (128, 128)
    initial_std: PositiveFloat = 0.6
    learning_rate: PositiveFloat = 5e-4
    anneal: bool = True
    max_gradient_norm: PositiveFloat = 0.5

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.credit == "gae" and not self.baseline:
            raise ValueError("credit='gae' needs baseline=true")
        if self.importance == "episode" and self.minibatches > 1:
            raise ValueError("importance='episode' weighs whole episodes, so it needs minibatches=1")
        if self.minibatches > self.batch_steps:
            raise ValueError("minibatches exceeds batch_steps")
        return self


_REINFORCE = {
    "credit": "episode",
    "baseline": False,
    "importance": "episode",
    "clip": None,
    "discount_steps": True,
    "standardize": False,
    "epochs": 1,
    "minibatches": 1,
    "kl_limit": None,
    "learning_rate": 5e-3,
}
_TO_GO = _REINFORCE | {"credit": "to-go"}
_BASELINE = _TO_GO | {"baseline": True}
_REUSE = _BASELINE | {"kept_batches": 2, "epochs": 4, "learning_rate": 2e-3}

# Each method is the one before it with a few switches changed.
METHODS: Mapping[str, Mapping[str, Any]] = {
    "reinforce": _REINFORCE,
    "to-go": _TO_GO,
    "baseline": _BASELINE,
    "reuse": _REUSE,
    "kl": _REUSE | {"importance": "step", "epochs": 20, "kl_limit": 0.02},
    "ppo": {},
}


def settings_for(method: str = "ppo", /, **changes: Any) -> Settings:
    """The settings of one of `METHODS`, with `changes` applied."""
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
    try:
        return Settings(**{**METHODS[method], **changes})
    except ValidationError as error:
        faults = [": ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors()]
        raise InputError(f"Bad learner settings: {'; '.join(faults)}") from None
