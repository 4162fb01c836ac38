"""Convert a task's data once, check it against its pin, and keep it ready to be mapped."""

import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from offbench.data import Data, DataError, store
from offbench.errors import InputError
from offbench.files import digest, home, make_folder, remove, staged
from offbench.registry import catalog
from offbench.registry.task import Task


@dataclass(frozen=True)
class Cached:
    folder: Path
    fingerprint: str

    def load(self) -> Data:
        return store.load(self.folder)

    def is_intact(self) -> bool:
        try:
            return self.load().fingerprint() == self.fingerprint
        except (OSError, ValueError, TypeError, EOFError):
            return False


def load(task: str) -> Data:
    """The data of a task, as an agent gets it. It is downloaded on first use."""
    return fetch(catalog.task(task)).load()


def fetch(task: Task, *, verify: bool = False) -> Cached:
    """With `verify`, hash the cached arrays again, and convert them anew if they have changed."""
    files = task.source.files(task)
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    recipe = task.model_dump(include={"id", "source", "horizon", "fingerprint"})
    folder = make_folder(home() / "datasets") / digest([store.FORMAT, recipe, stamps])[:24]
    with FileLock(folder.with_suffix(".lock")):
        if (folder / "fingerprint").exists():
            cached = Cached(folder, (folder / "fingerprint").read_text())
            if not verify or cached.is_intact():
                return cached
        remove(folder)
        data, fingerprint = _read(task, files)
        with staged(folder) as draft:
            store.save(data, draft)
            (draft / "fingerprint").write_text(fingerprint)
    return Cached(folder, fingerprint)


def _read(task: Task, files: list[Path]) -> tuple[Data, str]:
    try:
        data = task.source.read(task)
        fingerprint = data.fingerprint()
        if task.fingerprint not in (None, fingerprint):
            raise DataError(
                f"It is not the data that the registry pins (fingerprint {fingerprint[:12]}, "
                f"not {task.fingerprint!s:.12})."
            )
    except DataError as error:
        advice = f" Replace the copy in {os.path.commonpath(files)}." if files else ""
        raise InputError(f"Cannot use the data of {task.id}. {error}{advice}") from error
    return data, fingerprint
