"""`offbench leaderboard`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import offbench
from offbench.cli.options import RESULTS, Results, Track


def leaderboard(
    results: Results = RESULTS,
    out: Annotated[Path, Option(metavar="DIR", help="Where the pages go.")] = RESULTS.parent,
    check: Annotated[bool, Option("--check", help="Write nothing; fail if a page is out of date.")] = False,
    latex: Annotated[
        str | None, Option(metavar="SUITE", help="Write nothing; print a table for a paper.")
    ] = None,
    track: Track = "quick",
) -> None:
    """Turn the records into a markdown leaderboard."""
    if latex:
        from offbench.board import pages

        print(pages.latex(latex, results, track=track))
        return
    page = offbench.leaderboard(results, out, check=check)
    if check:
        print(f"The pages in {out} are up to date.")
    else:
        results_only = page.partition("-->")[2].partition("## All pages")[0].strip()
        print(f"{results_only}\n\nWritten to {out / 'README.md'}")
