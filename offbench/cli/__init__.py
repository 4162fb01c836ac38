"""The command line. Commands import their work when they run, so that `--help` is quick."""

import sys

import typer

from offbench.cli import bench, board, collect, datasets, demo, monitoring, runs, submitting
from offbench.errors import AgentError, InputError, Interrupted, StaleError

app = typer.Typer(
    help="A sealed benchmark for offline reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(runs.evaluate)
app.command()(runs.train)
app.command()(runs.agents)
app.command()(monitoring.status)
app.command()(monitoring.curves)
app.command()(board.leaderboard)
app.command()(submitting.new)
app.command()(submitting.check)
app.command()(submitting.compare)
app.command()(submitting.verify)
app.command()(bench.bench)
app.command()(collect.collect)
app.add_typer(datasets.app, name="datasets")
app.add_typer(demo.app, name="demo")


def main() -> None:
    try:
        app(prog_name="offbench")
    except (InputError, AgentError, Interrupted, StaleError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
