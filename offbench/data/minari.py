"""Read a Minari dataset, without running anything that its metadata names."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from offbench.data.dataset import Array, Data, Episode
from offbench.data.reading import check_size, damage_named
from offbench.data.spaces import DataError, flat_action_space, flat_space, flatten

_STEP_ARRAYS = ("rewards", "terminations")


def holds_dataset(folder: Path) -> bool:
    return (folder / "data" / "metadata.json").is_file()


def metadata(folder: Path) -> dict[str, Any]:
    with damage_named():
        return dict(json.loads((folder / "data" / "metadata.json").read_bytes()))


def read(folder: Path, horizon: int) -> Data:
    """`folder` is the dataset's own, which holds `data/metadata.json`."""
    log = Log([folder])
    return log.as_data(log.episodes(), horizon)


class Log:
    """The episodes of one dataset, or of several with the same spaces one after the other."""

    def __init__(self, folders: list[Path]) -> None:
        with damage_named():
            self._storages = [_storage(folder) for folder in folders]
            found = [
                (flat_space(storage.observation_space), flat_action_space(storage.action_space))
                for storage in self._storages
            ]
            self.observation_space, self.action_space = found[0]
            if any(other != found[0] for other in found):
                raise DataError("Its parts have different spaces.")
            self._count = sum(int(storage.total_episodes) for storage in self._storages)
            steps = sum(int(storage.total_steps) for storage in self._storages)
            check_size(steps, *(int(np.prod(space.shape or ())) for space in found[0]))

    def episodes(self, progress: Callable[[int, int], None] = lambda done, total: None) -> Iterator[Episode]:
        every = ((storage, stored) for storage in self._storages for stored in _stored_episodes(storage))
        with damage_named():
            for number, (storage, stored) in enumerate(every):
                progress(number, self._count)
                yield _episode(storage, stored, number)

    def as_data(self, episodes: Iterable[Episode], horizon: int) -> Data:
        with damage_named():
            return Data.from_episodes(episodes, self.observation_space, self.action_space, horizon)


def _storage(folder: Path) -> Any:
    from minari.dataset.minari_storage import MinariStorage

    # Minari would find a missing space by calling the entry point that the file names.
    if missing := {"observation_space", "action_space"} - metadata(folder).keys():
        raise DataError(f"Its metadata.json has no {' and no '.join(sorted(missing))}.")
    try:
        return MinariStorage.read(folder / "data")
    except ImportError as error:
        raise DataError(f"Its format needs another package: {error}") from error


def _episode(storage: Any, stored: dict[str, Any], number: int) -> Episode:
    rewards, terminations = (np.asarray(stored[name]) for name in _STEP_ARRAYS)
    if len(early := np.flatnonzero(terminations[:-1])):
        raise DataError(f"Episode {number} terminates at step {early[0]}, and goes on.")
    log_probs = (stored["infos"] or {}).get("log_prob")
    return Episode(
        observations=flatten(storage.observation_space, stored["observations"]),
        actions=flatten(storage.action_space, stored["actions"]),
        rewards=rewards,
        terminated=bool(np.any(terminations[-1:])),
        # With T + 1 rows, the first belongs to the reset.
        log_probs=None if log_probs is None else np.asarray(log_probs)[-len(rewards) :],
    )


def _stored_episodes(storage: Any) -> Iterator[dict[str, Any]]:
    """As Minari's `get_episodes`, which is several times slower on short episodes and reads all infos."""
    import h5py

    both = {"observations": storage.observation_space, "actions": storage.action_space}
    if storage.FORMAT != "hdf5" or (storage.jpeg_encoding and any(map(_has_images, both.values()))):
        yield from storage.get_episodes(range(storage.total_episodes))
        return
    with h5py.File(storage.data_path / "main_data.hdf5") as file:
        if len(file) != storage.total_episodes:
            raise DataError(f"It has {len(file)} episodes, and its metadata says {storage.total_episodes}.")
        for number in range(len(file)):
            group = h5py.h5g.open(file.id, b"episode_%d" % number)
            stored = {name: _values(group, name, space) for name, space in both.items()}
            stored |= {name: _array(group, name) for name in _STEP_ARRAYS}
            has_log_probs = b"infos" in group and b"infos/log_prob" in group
            yield stored | {"infos": {"log_prob": _array(group, "infos/log_prob")} if has_log_probs else None}


def _has_images(space: Space[Any]) -> bool:
    from minari.dataset.minari_storage import is_image_space

    if isinstance(space, spaces.Dict | spaces.Tuple):
        return any(map(_has_images, space.values() if isinstance(space, spaces.Dict) else space))
    return bool(is_image_space(space))


def _values(group: Any, name: str, space: Space[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _values(group, f"{name}/{key}", member) for key, member in space.items()}
    if isinstance(space, spaces.Tuple):
        return [_values(group, f"{name}/_index_{i}", member) for i, member in enumerate(space)]
    return _array(group, name)


def _array(group: Any, name: str) -> Array:
    from h5py import h5d, h5s

    stored = h5d.open(group, name.encode())
    array = np.empty(stored.shape, stored.dtype)
    stored.read(h5s.ALL, h5s.ALL, array)
    return array
