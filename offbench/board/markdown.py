"""Markdown in which users' text stays text."""

import re
from collections.abc import Sequence

from tabulate import tabulate

# An underscore inside a word is inert; "www." starts a link.
_ACTIVE = re.compile(r"[\\`*\[\]()#!|~$@:{}]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def text(value: str) -> str:
    visible = "".join(character if character.isprintable() else " " for character in value)
    return _ACTIVE.sub(r"\\\g<0>", visible.translate(_ENTITIES))


def table(columns: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[str]) -> str:
    """Cells are taken as markdown. Columns not named in `left` are aligned right."""
    aligned = ["left" if column in left else "right" for column in columns]
    return tabulate(rows, columns, tablefmt="pipe", disable_numparse=True, colalign=aligned)
