"""`offbench.agents`."""

import importlib
import json
import textwrap
from dataclasses import asdict
from typing import Any

from offbench.harness.agent import Agent, baseline_names


def agents() -> list[dict[str, Any]]:
    """Each baseline's credits, its `config` of defaults, and what tracks, families and tasks change in it."""
    return [
        {"name": name}
        | Agent.find(name).submission.model_dump()
        | {"config": asdict(importlib.import_module(f"offbench_baselines.{name}").Config())}
        for name in baseline_names()
    ]


def _settings(label: str, config: dict[str, Any]) -> str:
    pairs = " ".join(f"{name}={json.dumps(value, separators=(',', ':'))}" for name, value in config.items())
    return textwrap.fill(f"{label}: {pairs}", 100, initial_indent="  ", subsequent_indent="      ")


def as_text(listed: list[dict[str, Any]]) -> str:
    lines = []
    for agent in listed:
        about = "; ".join(filter(None, [agent["paper"], f"{' and '.join(agent['actions'])} actions"]))
        lines += [
            f"{agent['name']}: {agent['description']} ({about})",
            _settings("defaults", agent["config"]),
        ]
        for kind in ("track", "family", "task"):
            lines += [_settings(f"{kind} {name}", config) for name, config in agent[kind].items()]
        lines.append("")
    return "\n".join(lines).rstrip()
