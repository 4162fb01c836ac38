"""The policy as the estimators' worker sees it: the harness passes each call on to its seal."""

from collections.abc import Iterable
from functools import partial
from types import SimpleNamespace
from typing import Any

from offbench.worker.wire import Channel

OPTIONAL_METHODS = ("log_prob", "observe")
PARAMETERS = {
    "act": ["observations"],
    "reset": ["count", "seed"],
    "log_prob": ["observations", "actions"],
    "observe": ["rewards"],
}


def remote_policy(channel: Channel, optional_methods: Iterable[str]) -> SimpleNamespace:
    def call(method: str, *arguments: Any) -> Any:
        channel.send(event="query", method=method, **dict(zip(PARAMETERS[method], arguments, strict=True)))
        if "unavailable" in (answer := channel.receive()):
            from offbench.ope.finding import UnavailableError

            raise UnavailableError(answer["unavailable"])
        return answer.get("value")

    return SimpleNamespace(**{name: partial(call, name) for name in ["act", "reset", *optional_methods]})
