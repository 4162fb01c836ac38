"""The requests that a worker answers. Each method's name is that of a request."""

import json
import platform
import sys
import threading
import time
from pathlib import Path
from typing import Any

from offbench.data import Array, Run, store
from offbench.worker import agent, state
from offbench.worker.acting import as_numbers
from offbench.worker.own_modules import snapshot
from offbench.worker.remote_policy import OPTIONAL_METHODS, remote_policy
from offbench.worker.seeding import seed_globals
from offbench.worker.wire import Channel, Message

LOG_INTERVAL_SECONDS = 0.05
REPORTED_PACKAGES = ["numpy", "torch", "jax", "sklearn", "d3rlpy"]


class _Reporter:
    """Passes a run's logs on, thinned out so that an agent may log every update."""

    _sending = threading.Lock()

    def __init__(self, channel: Channel, index: int) -> None:
        self._channel, self._index = channel, index
        self._sent_at = -LOG_INTERVAL_SECONDS
        self._held: Message | None = None
        self.execution: dict[str, Any] = {}

    def __call__(self, step: int, metrics: dict[str, float]) -> None:
        self._held = {"event": "log", "run": self._index, "step": step, "metrics": metrics}
        if time.monotonic() - self._sent_at >= LOG_INTERVAL_SECONDS:
            self.flush()

    def flush(self) -> None:
        with self._sending:
            if self._held:
                self._channel.send(**self._held, execution=_as_json(self.execution))
            self._held, self._sent_at = None, time.monotonic()


def _as_json(value: Any) -> Any:
    # NaN and the infinities become text: a record is strict JSON.
    return json.loads(json.dumps(value, default=repr), parse_constant=str)


class Service:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def _import(self, source: str) -> None:
        # Not the run's seed: what a module draws on import is then the same in training and afterwards.
        seed_globals(0)
        self._agent = agent.import_agent(Path(source))

    def configure(self, source: str, config: dict[str, Any]) -> Message:
        self._import(source)
        self._config = agent.configure(self._agent, config)
        return {"config": _as_json(self._config)}

    def train(self, data: str, runs: list[dict[str, Any]]) -> Message:
        reporters = [_Reporter(self._channel, index) for index in range(len(runs))]
        for run in runs:
            run["checkpoint_dir"] = Path(run["checkpoint_dir"])
            run["checkpoint_dir"].mkdir(exist_ok=True)
        started = [
            Run(**run, config=dict(self._config), on_log=reporter)
            for run, reporter in zip(runs, reporters, strict=True)
        ]
        for begun, reporter in zip(started, reporters, strict=True):
            reporter.execution = begun.execution
        self._untrained = snapshot(self._agent)
        self._policies = agent.train(self._agent, store.load(Path(data)), started)
        for reporter in reporters:
            reporter.flush()
        loaded = [name for name in REPORTED_PACKAGES if name in sys.modules]
        versions = {name: str(getattr(sys.modules[name], "__version__", "")) for name in loaded}
        return {
            "execution": _as_json(started[0].execution),
            "versions": {"python": platform.python_version(), **versions},
        }

    def save(self, folders: list[str]) -> Message:
        for policy, folder in zip(self._policies, folders, strict=True):
            state.save(self._agent, policy, Path(folder), self._untrained)
        return {}

    def load(self, source: str, folder: str) -> Message:
        self._import(source)
        self._policy = state.load(self._agent, Path(folder))
        return {name: callable(getattr(self._policy, name, None)) for name in OPTIONAL_METHODS}

    def reset(self, count: int, seed: int) -> Message:
        seed_globals(seed)
        if hasattr(self._policy, "reset"):
            self._policy.reset(count, seed)
        return {}

    def act(self, observations: Array) -> Message:
        return {"actions": as_numbers(self._policy.act(observations))}

    def log_prob(self, observations: Array, actions: Array) -> Message:
        return {"log_probs": as_numbers(self._policy.log_prob(observations, actions), "log_prob")}

    def observe(self, rewards: Array) -> Message:
        self._policy.observe(rewards)
        return {}

    def estimate(self, data: str, cache: str, optional_methods: list[str], **options: Any) -> Message:
        """Runs in a worker of its own, which holds no agent code."""
        from offbench import ope

        reporter = _Reporter(self._channel, 0)
        return ope.evaluate(
            store.load(Path(data)),
            remote_policy(self._channel, optional_methods),
            cache=Path(cache),
            on_progress=lambda done, total: reporter(done, {"total": total}),
            **options,
        )
