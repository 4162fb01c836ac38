"""Where offbench keeps things, and writes that are never seen half done."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from offbench.errors import InputError


def home() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "offbench"
    return Path(os.environ.get("OFFBENCH_HOME") or cache).expanduser().resolve()


def minari_root() -> Path:
    # Minari's own lookup creates the folder, and takes a fifth of a second to import.
    return Path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets").expanduser().resolve()


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}.") from error
    return folder


def digest(value: object) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield a path at which to build a file or folder; it takes its real name once the block has ended."""
    draft = make_folder(destination.parent) / f".{uuid.uuid4().hex}.partial"
    try:
        yield draft
        draft.replace(destination)
    finally:
        remove(draft)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, contents in files.items():
        make_folder((folder / name).parent)
        (folder / name).write_bytes(contents)


def files_digest(files: Mapping[str, bytes]) -> str:
    return digest({name: hashlib.sha256(contents).hexdigest() for name, contents in files.items()})
