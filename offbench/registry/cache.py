"""Convert a task's data once, check it against its pin, and keep it ready to be mapped."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from offbench.data import Data, DataError, store
from offbench.data.reading import note, taking_notes
from offbench.errors import InputError
from offbench.files import digest, home, make_folder, remove, staged
from offbench.progress import console
from offbench.registry.task import Task
from offbench.tables.layout import SUFFIXES
from offbench.tables.vocabulary import Vocabulary


@dataclass(frozen=True)
class Cached:
    folder: Path
    fingerprint: str

    def load(self) -> Data:
        return store.load(self.folder)

    def notes(self) -> list[str]:
        """What the reader assumed or left out."""
        return (self.folder / "notes").read_text(encoding="utf-8").splitlines()

    @classmethod
    def find(cls, folder: Path, *, verify: bool) -> "Cached | None":
        """None where it is missing or damaged. With `verify`, its arrays are hashed again."""
        try:
            cached = cls(folder, (folder / "fingerprint").read_text())
            data = cached.load()
            cached.notes()
            return cached if not verify or data.fingerprint() == cached.fingerprint else None
        except (OSError, ValueError, TypeError, EOFError):
            return None

    def write(self, data: Data, notes: Iterable[str] = (), words: Vocabulary | None = None) -> None:
        remove(self.folder)
        try:
            with staged(self.folder) as draft:
                store.save(data, draft)
                (draft / "notes").write_text("\n".join(notes), encoding="utf-8")
                if words:
                    (draft / "vocabulary").write_text(words.model_dump_json(), encoding="utf-8")
                (draft / "fingerprint").write_text(self.fingerprint)
        except OSError as error:
            raise InputError(
                f"Cannot store the data in {self.folder.parent}: {error}. OFFBENCH_HOME moves it."
            ) from error


def fetch(task: Task, *, verify: bool = False) -> Cached:
    """With `verify`, hash the cached arrays again, and convert them anew if they have changed."""
    files = task.source.files(task)
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    recipe = task.model_dump(mode="json", include={"id", "source", "horizon", "fingerprint"})
    if recipe["source"].get("longest_episode_is_horizon") or task.source.kind == "table":
        del recipe["horizon"]
    folder = make_folder(home() / "datasets") / digest([store.FORMAT, recipe, stamps])[:24]
    with FileLock(folder.with_suffix(".lock")):
        if cached := Cached.find(folder, verify=verify):
            return cached
        data, fingerprint, notes, words = _read(task, files)
        Cached(folder, fingerprint).write(data, notes, words)
    for text in notes:
        console.print(f"{task.id}: {text}")
    return Cached(folder, fingerprint)


def _note_oddities(data: Data, words: Vocabulary | None) -> None:
    if not data.rewards.any():
        note("Every reward is zero, so there is nothing to learn but the logged behaviour.")
    if (overlong := np.count_nonzero(data.timesteps == data.horizon)) and not (words and words.is_process):
        note(
            f"Episodes longer than the horizon of {data.horizon} steps: {overlong:,}, the longest with "
            f"{data.timesteps.max() + 1:,}. Agents get all their steps; their returns are cut at the horizon."
        )


def _read(task: Task, files: list[Path]) -> tuple[Data, str, list[str], Vocabulary | None]:
    try:
        with taking_notes() as notes:
            found = task.source.read(task)
            data, words = found if isinstance(found, tuple) else (found, None)
            _note_oddities(data, words or task.vocabulary)
        fingerprint = data.fingerprint()
        if task.fingerprint not in (None, fingerprint):
            raise DataError(
                f"It is not the data that the registry pins (fingerprint {fingerprint[:12]}, "
                f"not {task.fingerprint!s:.12})."
            )
    except DataError as error:
        raise unusable(task.id, error, files, downloadable=task.listed) from error
    return data, fingerprint, notes, words


def unusable(task_id: str, error: DataError, files: list[Path], *, downloadable: bool) -> InputError:
    # A Minari dataset is named by its folder, and a union by those of its parts.
    places = [path.parents[1] for path in files if path.match("data/metadata.json")] or files
    if files and files[0].suffix.lower() in SUFFIXES and not downloadable and len(files) == 1:
        return InputError(f"Cannot use {files[0]}. {error}")
    remedy = "Remove it to download it again, or replace it." if downloadable else "Repair or replace it."
    advice = f" The copy is in {' and '.join(map(str, places))}. {remedy}" if places else ""
    return InputError(f"Cannot use the data of {task_id}. {error}{advice}")
