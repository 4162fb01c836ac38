"""One table in each form: text, markdown, CSV and LaTeX. In all of them, users' text stays text."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tabulate import tabulate

from offbench.ope.finding import Interval

# An underscore inside a word is inert; "www." starts a link, and a colon a link or an emoji.
_ACTIVE = re.compile(r"[\\`*\[\]#!|~$@{}]|:(?!\s)|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def visible(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def markdown(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", visible(text).translate(_ENTITIES))


class Figure(NamedTuple):
    """A cell with numbers: as it is shown, and as the CSV has them under the column's name plus a suffix."""

    shown: str
    values: dict[str, float | None]


Line = dict[str, str | Figure]


def number(value: float | None, form: str = "z.1f") -> Figure:
    return Figure("–" if value is None else format(value, form), {"": value})


def interval(found: Interval | None, form: str = "z.1f") -> Figure:
    if found is None or math.isinf(found.low):
        return number(found and found.value, form)
    shown = f"{found.value:{form}} ({found.low:{form}} to {found.high:{form}})"
    return Figure(shown, {"": found.value, " low": found.low, " high": found.high})


def _shown(
    lines: Sequence[Line], escape: Callable[[str], str]
) -> tuple[list[list[str]], list[str], list[str]]:
    """The cells, the columns that have something to show, and their alignments."""
    named = dict.fromkeys(column for line in lines for column in line)
    columns = [
        name for name in named if any(line.get(name) not in (None, "", number(None)) for line in lines)
    ]
    cells = [[line.get(column, "") for column in columns] for line in lines]
    return (
        [[cell.shown if isinstance(cell, Figure) else escape(cell) for cell in row] for row in cells],
        [escape(column.strip()) for column in columns],
        [
            "right" if any(isinstance(cell, Figure) for cell in down) else "left"
            for down in zip(*cells, strict=True)
        ],
    )


def _table(lines: Sequence[Line], form: str, escape: Callable[[str], str]) -> str:
    cells, columns, alignments = _shown(lines, escape)
    return tabulate(cells, columns, form, disable_numparse=True, colalign=alignments)


def as_text(lines: Sequence[Line]) -> str:
    return _table(lines, "simple", visible)


def as_markdown(lines: Sequence[Line]) -> str:
    return _table(lines, "pipe", markdown)


def as_latex(lines: Sequence[Line]) -> str:
    # In braces, a bracket that begins a row is no argument of the line break before it.
    table = _table(lines, "latex_booktabs", visible).replace("[", "{[}")
    return table.replace("±", r"$\pm$").replace("–", "--")


def _inert(text: str) -> str:
    """A spreadsheet would run it as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_csv(lines: Sequence[Line]) -> str:
    rows: list[dict[str, Any]] = [{} for _ in lines]
    for row, line in zip(rows, lines, strict=True):
        for column, cell in line.items():
            if isinstance(cell, Figure):
                row |= {column + suffix: f"{v:z.6g}" for suffix, v in cell.values.items() if v is not None}
            else:
                row[column] = _inert(cell)
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(name for row in rows for name in row)), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
