"""An agent as the harness knows it: source that it hashes and copies, and never imports."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from offbench.errors import InputError
from offbench.files import files_digest
from offbench.harness import source
from offbench.harness.submission import Submission

ENTRY = "agent/agent.py"
MAX_NAME_BYTES = 100


def baseline_names() -> list[str]:
    return sorted(path.stem for path in source.BASELINES.glob("[!_]*.py"))


@dataclass(frozen=True)
class Agent:
    name: str
    path: Path
    """The file that defines `train`."""
    files: dict[str, bytes]
    """By their place in a worker's code folder, read once: an edit during a run changes nothing."""
    shown_as: dict[str, str]
    submission: Submission
    hash: str
    own_hash: str
    """Without the baselines that it imports."""
    engine_hash: str | None
    is_baseline: bool

    @property
    def is_folder(self) -> bool:
        return ENTRY not in self.shown_as

    def trains_many(self, device: str) -> bool:
        """The engine's stack pays only on a GPU. On the CPU, a process for each core is faster."""
        found = source.definition(self.files[ENTRY], "train_many") or ""
        is_stack = found.endswith("stack_seeds(train)") or found.startswith("from offbench_baselines")
        return bool(found) and not (is_stack and device == "cpu")

    @classmethod
    def find(cls, given: str | os.PathLike[str], skipped: Iterable[Path] = ()) -> "Agent":
        """`given` is a baseline's name, a file or a folder. Paths in `skipped` are no part of a folder."""
        if not isinstance(given, str | os.PathLike):
            raise InputError(
                f"An agent is a baseline's name, a file or a folder, not {given!r}. It runs in a process of "
                "its own: in a notebook, put it in a file with %%writefile."
            )
        is_baseline = isinstance(given, str) and given in baseline_names()
        shown = source.BASELINES / f"{given}.py" if is_baseline else Path(given).expanduser()
        if shown.name == "agent.py" and shown.with_name("submission.toml").exists():
            shown = shown.parent
        path = shown.resolve()
        settings: Path | None
        try:
            if path.is_dir():
                if not (path / "agent.py").is_file():
                    raise InputError(f"The folder {given} has no agent.py.")
                name, entry, settings = path.name, path / "agent.py", path / "submission.toml"
                members = source.walk(path, [settings, *skipped])
                own = source.read_within_limits(path, ((f"agent/{p.relative_to(path)}", p) for p in members))
                shown_as = {"agent": str(shown)}
            elif path.is_file() and path.suffix == ".py":
                name, entry = path.stem, path
                settings = path.with_suffix(".toml") if is_baseline else None
                own = source.read_within_limits(path, [(ENTRY, path)])
                shown_as = {ENTRY: f"offbench_baselines/{path.name}" if is_baseline else str(shown)}
            else:
                raise InputError(
                    f"There is no agent {str(given)!r}. Give a .py file, a folder with agent.py, or a "
                    f"baseline: {', '.join(baseline_names())}."
                )
        except OSError as error:
            raise InputError(f"Cannot read the agent {given}: {error}") from error
        if name.startswith(".") or not name.isprintable() or not 0 < len(name.encode()) <= MAX_NAME_BYTES:
            raise InputError(
                f"Rename {given}: an agent's name is printable, has at most {MAX_NAME_BYTES} bytes and does "
                "not begin with a dot."
            )
        if name.lower() in baseline_names() and not is_baseline:
            name += "-custom"  # Its records must not pass for the baseline's, or replace them.
        files, imported = source.with_baselines(own)
        uses_engine = any(module.startswith("offbench.engine") for module in imported)
        return cls(
            name,
            entry,
            files,
            shown_as,
            Submission.read(settings) if settings and settings.exists() else Submission(),
            hash=files_digest(files),
            own_hash=files_digest(own),
            engine_hash=files_digest(source.engine_code()) if uses_engine else None,
            is_baseline=is_baseline,
        )
