"""The papers' own scores, which stand apart from those of this harness."""

import csv
from pathlib import Path

from offbench.board.tables import Line, as_markdown, number

SCORES = Path(__file__).with_name("published.csv")


def section(tasks: list[str]) -> list[str]:
    with SCORES.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["task"] in tasks]
    if not rows:
        return []
    table: dict[str, Line] = {}
    for row in rows:
        table.setdefault(row["task"], {"Task": row["task"]})[row["method"]] = number(float(row["score"]))
    sources = dict.fromkeys(f"- {row['method']}: {row['source']}; {row['protocol']}" for row in rows)
    intro = "As their sources report them, with their own simulators. They were not made by this harness."
    return ["## Published scores", intro, as_markdown([*table.values()]), "\n".join(sources)]
