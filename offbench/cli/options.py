"""The options that several commands have."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from offbench.errors import InputError

RESULTS = Path("leaderboard/records")

Track = Annotated[str, Option(metavar="quick|full", help="The update budget.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting. May repeat.")
]
Device = Annotated[str, Option(metavar="D", help="auto, cpu, cuda or cuda:N.")]
Python = Annotated[str | None, Option(metavar="PATH", help="The agent's own interpreter.")]
Results = Annotated[Path, Option(metavar="DIR", help="The results folder.")]
AsJson = Annotated[bool, Option("--json", help="Print only JSON.")]


def _value(text: str) -> Any:
    """JSON or a Python literal, and otherwise text."""
    import ast

    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            return parse(text)
    return text


def _pairs(given: list[str] | None, form: str) -> dict[str, str]:
    parts = [each.partition("=") for each in given or []]
    if wrong := ["".join(part) for part in parts if not (part[0].strip() and part[1])]:
        raise InputError(f"{form}, not {wrong[0]!r}.")
    return {name.strip(): text.strip() for name, _, text in parts}


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    return {name: _value(text) for name, text in _pairs(settings, "--set takes KEY=VALUE").items()}


def parse_sweeps(sweeps: list[str] | None) -> dict[str, list[Any]]:
    """A value may itself be a list, as in hidden=[64,64],[256,256]."""
    return {
        name: values
        if isinstance(values := _value(f"[{text}]"), list)
        else [_value(each.strip()) for each in text.split(",")]
        for name, text in _pairs(sweeps, "--sweep takes KEY=A,B,C").items()
    }
