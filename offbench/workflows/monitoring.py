"""What the runs in a results folder have come to, and their learning curves."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from offbench.errors import InputError
from offbench.files import staged
from offbench.harness.results import Announcement, Progress
from offbench.record import DEFAULT_RESULTS, Record
from offbench.workflows.cluster import queue

MAX_PANELS = 12


def _runs(out: str | os.PathLike[str]) -> list[tuple[Path, Announcement]]:
    hidden = Path(out).expanduser() / ".runs"
    paths = [*hidden.glob("*/RUN"), *hidden.glob("sweeps/.runs/*/RUN")]
    if not paths:
        raise InputError(f"There are no runs under {out}. They stay on the machine that made them.")
    found = [(path.parent, Announcement.model_validate_json(path.read_bytes())) for path in paths]
    return sorted(
        found, key=lambda pair: (pair[1].task, pair[1].agent, pair[1].settings, pair[1].seed, pair[0])
    )


def _points(folder: Path) -> list[dict[str, Any]]:
    """A run that went on from a checkpoint logged some steps twice."""
    path, points = folder / "curve.jsonl", list[dict[str, Any]]()
    for line in path.read_text().splitlines(keepends=True) if path.exists() else []:
        if line.endswith("\n"):
            point = json.loads(line)
            while points and points[-1]["step"] >= point["step"] + (not point["metrics"]):
                points.pop()
            points.append(point)
    return points


def status(out: str | os.PathLike[str] = DEFAULT_RESULTS) -> list[dict[str, Any]]:
    """Each run's `stage`, the `updates` that it has done of its `steps`, and its Slurm job's state."""
    runs, found = _runs(out), []
    queued = queue() if shutil.which("squeue") and any(run.slurm_job for _, run in runs) else {}
    for folder, run in runs:
        progress, points = Progress.read(folder), _points(folder)
        path = next((folder.parents[1] / run.task / run.agent).glob(f"*-{folder.name}.json"), None)
        stage = (
            "estimated"
            if progress.ope is not None
            else "trained"
            if progress.training
            else "training"
            if points
            else "new"
        )
        if path and ((record := Record.read(path)).status == "ok" or run.slurm_job not in queued):
            stage = "done" if record.status == "ok" else "failed"
        updates = points[-1]["step"] if points else 0
        found.append(
            run.model_dump(exclude={"format"})
            | {"stage": stage, "updates": updates, "slurm": queued.get(run.slurm_job or "")}
        )
    return found


def curves(
    out: str | os.PathLike[str] = DEFAULT_RESULTS,
    *,
    agent: str | None = None,
    task: str | None = None,
    plot: str | os.PathLike[str] | None = None,
    tensorboard: str | os.PathLike[str] | None = None,
) -> dict[str, list[dict[str, Any]]]:
    """By run, the `step`, `seconds` and `metrics` that it logged. It can also write them out."""
    found = {
        " ".join(
            filter(None, [run.agent, run.settings, run.task, f"seed {run.seed}", folder.name[:4]])
        ): points
        for folder, run in _runs(out)
        if agent in (None, run.agent) and task in (None, run.task)
        if (points := [point for point in _points(folder) if point["metrics"]])
    }
    if not found:
        raise InputError(f"No such run under {out} has logged any metrics. An agent does that with run.log.")
    if plot:
        _plot(found, Path(plot).expanduser())
    if tensorboard:
        _write_events(found, Path(tensorboard).expanduser())
    return found


def _plot(found: dict[str, list[dict[str, Any]]], path: Path) -> None:
    from matplotlib.figure import Figure

    names = list(
        dict.fromkeys(name for points in found.values() for point in points for name in point["metrics"])
    )[:MAX_PANELS]
    columns, rows = min(3, len(names)), -(-len(names) // 3)
    figure = Figure((max(4 * columns, 6), 3 * rows + 0.25 * min(len(found), 20)), layout="constrained")
    lines = {}
    for number, name in enumerate(names):
        axes = figure.add_subplot(rows, columns, number + 1, xlabel="update")
        axes.set_title(name, parse_math=False)
        for colour, (label, points) in enumerate(found.items()):
            if own := [
                (point["step"], point["metrics"][name]) for point in points if name in point["metrics"]
            ]:
                [lines[label]] = axes.plot(
                    *zip(*own, strict=True), color=f"C{colour}", linewidth=1, marker="." * (len(own) < 20)
                )
    legend = figure.legend(
        [*lines.values()][:20], [f" {label}" for label in lines][:20], loc="outside lower center"
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    if (kind := path.suffix[1:].lower()) not in ("png", "svg", "pdf"):
        raise InputError(f"A plot's file ends in .png, .svg or .pdf, and {path.name} does not.")
    with staged(path) as draft:
        figure.savefig(draft, format=kind)


def _write_events(found: dict[str, list[dict[str, Any]]], folder: Path) -> None:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise InputError("That needs another package: pip install tensorboard") from None
    for label, points in found.items():
        with SummaryWriter(folder / re.sub(r"[^\w=.-]+", "_", label)[:200], purge_step=0) as writer:
            for point in points:
                for name, value in point["metrics"].items():
                    writer.add_scalar(name, value, point["step"])
