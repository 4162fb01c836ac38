"""Tasks without an entry: any Minari dataset, a flat HDF5 file, a table. They run, and are never ranked."""

import hashlib
import math
import re
from pathlib import Path
from typing import Any

from offbench.data import DataError, minari
from offbench.envs.simulator import Simulator
from offbench.errors import InputError
from offbench.files import digest, home, staged
from offbench.registry import specs
from offbench.registry.cache import fetch, unusable
from offbench.registry.sources import FileSource, MinariSource, TableSource
from offbench.registry.task import Reference, Task
from offbench.tables.layout import SUFFIXES
from offbench.tables.vocabulary import Vocabulary

MAX_ID_BYTES = 200
MAX_HORIZON = 100_000
"""A stored time limit above this stands for none."""
DISCOUNT = 0.99
VOCABULARY = "offbench_vocabulary"
"""Its key in the metadata of an imported table."""


def is_minari_id(name: str) -> bool:
    """Such an id has no dot, so as a path it stays inside its root and is not hidden."""
    return bool(re.fullmatch(r"([\w-]+/)*[\w-]+-v\d+", name)) and len(name.encode()) <= MAX_ID_BYTES


def from_path(path: Path) -> Task:
    import h5py

    path = path.resolve()
    # An id becomes a folder of records. The digest tells apart logs of one name, and gives away no path.
    name = re.sub(r"[^A-Za-z0-9_]+", "-", path.stem).strip("-")[:60] or "log"
    task_id = f"file/{name}-{digest(str(path))[:8]}"
    if minari.holds_dataset(path):
        return _minari_task(task_id, MinariSource(kind="minari", folder=path))
    if path.suffix.lower() in SUFFIXES and path.is_file():
        draft = _task(
            task_id, f"The log in {path.name}", TableSource(kind="table", path=path), "it is a table", 1
        )
        return _speaking(
            draft, Vocabulary.model_validate_json((fetch(draft).folder / "vocabulary").read_bytes())
        )
    try:
        is_hdf5 = path.is_file() and h5py.is_hdf5(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    if not is_hdf5:
        raise InputError(
            f"{path} is not a log that offbench reads: a CSV, TSV, Parquet or HDF5 file, or the folder of a "
            "Minari dataset, which holds data/metadata.json."
        )
    source = FileSource(kind="file", path=path, longest_episode_is_horizon=True)
    draft = _task(task_id, f"The log in {path.name}", source, "a flat file names no environment", 1)
    return draft.model_copy(update={"horizon": fetch(draft).load().horizon})


def _speaking(task: Task, words: Vocabulary) -> Task:
    return task.model_copy(update={"vocabulary": words, "horizon": words.horizon, "discount": words.discount})


def from_frame(frame: Any) -> Task:
    """By way of a file that is named after its contents, so that a rerun finds its runs."""
    try:
        contents = (
            frame.rename(columns=str)
            .astype(
                {
                    str(name): "string"
                    for name in frame.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
                }
            )
            .to_parquet()
        )
    except (ValueError, TypeError) as error:
        raise InputError(f"The DataFrame cannot be stored: {error}") from error
    path = home() / "tables" / hashlib.sha256(contents).hexdigest()[:24] / "table.parquet"
    if not path.exists():
        with staged(path) as draft:
            draft.write_bytes(contents)
    return from_path(path)


def from_minari_id(dataset_id: str) -> Task:
    return _minari_task(dataset_id, MinariSource(kind="minari"))


def _task(
    task_id: str,
    description: str,
    source: MinariSource | FileSource | TableSource,
    simulator: Simulator | str,
    horizon: int,
) -> Task:
    return Task(
        id=task_id,
        description=description,
        family="unlisted",
        source=source,
        simulator=None if isinstance(simulator, str) else simulator,
        no_simulator_because=simulator if isinstance(simulator, str) else None,
        horizon=horizon,
        discount=DISCOUNT,
        listed=False,
    )


def _minari_task(task_id: str, source: MinariSource) -> Task:
    [folder] = source.folders(task_id)
    try:
        metadata = minari.metadata(folder)
        spec = specs.evaluation_spec(metadata)
        simulator = specs.registered_simulator(spec)
    except DataError as error:
        raise unusable(task_id, error, [folder], downloadable=False) from error
    description = " ".join(str(metadata.get("description") or "A Minari dataset").split())
    if VOCABULARY in metadata:
        try:
            words = Vocabulary.model_validate(metadata[VOCABULARY])
        except ValueError:
            raise InputError(
                f"{task_id} was imported by a newer offbench, or its metadata is damaged."
            ) from None
        return _speaking(_task(task_id, description, source, "it was imported from a table", 1), words)
    limit = (spec or {}).get("max_episode_steps")
    horizon = limit if isinstance(limit, int) and 0 < limit <= MAX_HORIZON else None
    source = source.model_copy(update={"longest_episode_is_horizon": horizon is None})
    draft = _task(task_id, description, source, simulator, horizon or 1)
    return draft.model_copy(
        update={"horizon": fetch(draft).load().horizon, "reference": _reference(metadata)}
    )


def _reference(metadata: dict[str, Any]) -> Reference | None:
    random, expert = metadata.get("ref_min_score"), metadata.get("ref_max_score")
    if isinstance(random, int | float) and isinstance(expert, int | float) and 0 < expert - random < math.inf:
        return Reference(random=random, expert=expert, source="The dataset's metadata.json")
    return None
