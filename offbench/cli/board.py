"""`offbench leaderboard`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import offbench


def leaderboard(
    results: Annotated[Path, Option(metavar="DIR", help="The records.")] = Path("leaderboard/records"),
    out: Annotated[Path, Option(metavar="DIR", help="Where README.md goes.")] = Path("leaderboard"),
    check: Annotated[bool, Option("--check", help="Write nothing; fail if the page is out of date.")] = False,
) -> None:
    """Turn the records into a markdown leaderboard."""
    page = offbench.leaderboard(results, out, check=check)
    if check:
        print(f"{out / 'README.md'} is up to date.")
    else:
        print(f"{page.partition(chr(10))[2].strip()}\n\nWritten to {out / 'README.md'}")
