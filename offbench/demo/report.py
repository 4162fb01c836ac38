"""The sweep as text and as a plot."""

from pathlib import Path

from matplotlib.figure import Figure
from tabulate import tabulate

from offbench.demo.sweep import ALPHAS, Belief, Sweep
from offbench.envs.toy import STATES

TITLES = {"heads": "An output for each action", "scalar-action": "The action as a number"}


def _table(beliefs: list[Belief]) -> str:
    rows = [(b.alpha, b.unseen, b.logged, " ".join(map(str, b.actions))) for b in beliefs]
    columns = ["alpha", "Q of unseen action 2", "Q of logged actions", "picks, by state"]
    return tabulate(rows, columns, floatfmt=("g", ".2f", ".2f"))


def text(sweep: Sweep) -> str:
    parts = [
        "Action 1 pays 1. Action 0 pays nothing, nor does action 2, which is never logged.\n"
        f"True values: {sweep.true_paying:.2f} for action 1, and {sweep.true_unseen:.2f} for the others. "
        "Alpha 0 is naive Q-learning.",
        *(
            f"{TITLES[name]} (network={name})\n{_table(beliefs)}"
            for name, beliefs in sweep.by_network.items()
        ),
        f"Too much conservatism: a log in which {sweep.rare_share:.0%} of the actions pay\n"
        + _table(sweep.rare),
        f"The policy first gives up the paying action at alpha {sweep.gives_up_at:.2f} "
        f"(in theory, at convergence: {sweep.gives_up_in_theory:.2f}).",
    ]
    return "\n\n".join(parts)


def plot(sweep: Sweep, path: Path) -> None:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    *panels, last = figure.subplots(1, len(sweep.by_network) + 1)
    for axes, (name, beliefs) in zip(panels, sweep.by_network.items(), strict=True):
        axes.plot(ALPHAS, [belief.unseen for belief in beliefs], "o-", color="C3", label="unseen action")
        axes.plot(ALPHAS, [belief.logged for belief in beliefs], "s-", color="C0", label="logged actions")
        axes.axhline(sweep.true_unseen, color="C3", linestyle=":", label="unseen, true value")
        axes.axhline(sweep.true_paying, color="C0", linestyle=":", label="logged, true value")
        axes.set(title=TITLES[name], ylabel="highest Q")
        if all(belief.unseen > 0 for belief in beliefs):
            axes.set_yscale("log")
    panels[0].legend()
    last.plot(ALPHAS, [belief.pays_in for belief in sweep.rare], "o-", color="C2")
    last.axvline(
        sweep.gives_up_at, color="gray", linestyle="--", label=f"first given up: {sweep.gives_up_at:.2f}"
    )
    last.set(
        title=f"Only {sweep.rare_share:.0%} of logged actions pay",
        ylabel="states that pick the paying action",
    )
    last.set_yticks(range(STATES + 1))
    last.legend()
    for axes in [*panels, last]:
        axes.set_xscale("symlog", linthresh=0.1, linscale=0.4)
        axes.set_xticks(ALPHAS, [f"{alpha:g}" for alpha in ALPHAS])
        axes.set(xlabel="CQL's alpha", xlim=(-0.03, 1.4 * max(ALPHAS)))
    figure.savefig(path, dpi=130)
