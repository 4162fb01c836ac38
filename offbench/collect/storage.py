"""Write episodes as a Minari dataset."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import minari
import numpy as np
from gymnasium import Space, spaces
from gymnasium.envs.registration import EnvSpec
from h5py import h5a, h5d, h5g, h5p, h5s, h5t
from minari.dataset.minari_storage import MinariStorage

from offbench.collect.batches import Array, Batch, map_arrays
from offbench.collect.rollout import Episodes
from offbench.errors import InputError
from offbench.files import staged


def check_vacant(folder: Path) -> None:
    if (folder / "data").exists():
        raise InputError(f"{folder} already holds a dataset. Remove it, or use another folder.")


def write_dataset(
    folder: Path,
    batches: Iterable[Episodes],
    observation_space: Space[Any],
    action_space: Space[Any],
    spec: EnvSpec | None,
    metadata: Mapping[str, Any],
) -> None:
    """`folder/data` appears whole or not at all. Keys that `observation_space` lacks are not stored.

    Log-probabilities and seeds are left out where their arrays are empty.
    """
    check_vacant(folder)
    # Minari cannot measure a dataset at a relative path.
    with staged(folder.absolute() / "data") as draft:
        storage = MinariStorage.new(draft, observation_space, action_space, spec, jpeg_encoding=False)
        steps = 0
        with h5py.File(draft / "main_data.hdf5", "w", libver=("v110", "v110")) as file:
            writer = _EpisodeWriter(file, observation_space)
            for episodes in batches:
                writer.write(episodes)
                steps += len(episodes.rewards)
        storage.update_metadata(
            {
                **metadata,
                "minari_version": minari.__version__,
                "total_episodes": writer.count,
                "total_steps": steps,
                "dataset_size": storage.get_size(),
            }
        )


def _named_arrays(name: str, space: Space[Any], batch: Batch) -> Iterator[tuple[str, Array]]:
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from _named_arrays(f"{name}/{key}", part, batch[key])
    elif isinstance(space, spaces.Tuple):
        for i, part in enumerate(space.spaces):
            yield from _named_arrays(f"{name}/_index_{i}", part, batch[i])
    else:
        yield name, batch


@cache
def _dataspace(shape: tuple[int, ...]) -> Any:
    return h5s.create_simple(shape)


class _EpisodeWriter:
    """Minari's layout through h5py's low-level calls: its own writer is slower than a short episode."""

    def __init__(self, file: h5py.File, observation_space: Space[Any]) -> None:
        self.root = file.id
        self.observation_space = observation_space
        self.count = 0
        self._flags: dict[tuple[bytes, bytes], int] = {}
        # Without timestamps, the same episodes always give the same bytes.
        self.group_options, self.array_options = h5p.create(h5p.GROUP_CREATE), h5p.create(h5p.DATASET_CREATE)
        self.group_options.set_obj_track_times(False)
        self.array_options.set_obj_track_times(False)

    def write(self, episodes: Episodes) -> None:
        ends = episodes.lengths.cumsum()
        observations = map_arrays(
            lambda steps, finals: np.insert(steps, ends, finals, axis=0),
            episodes.observations,
            episodes.final_observations,
        )
        # Each array with the number of rows that it has beyond the episode's steps.
        arrays = [(*pair, 1) for pair in _named_arrays("observations", self.observation_space, observations)]
        arrays += [
            (name, getattr(episodes, name), 0)
            for name in ("actions", "rewards", "terminations", "truncations")
        ]
        arrays += [("infos/log_prob", episodes.log_probs, 0)] if len(episodes.log_probs) else []
        subgroups = sorted(
            {name[:i].encode() for name, _, _ in arrays for i, c in enumerate(name) if c == "/"}
        )
        columns = [
            (name.encode(), np.ascontiguousarray(array), extra, h5t.py_create(array.dtype, logical=True))
            for name, array, extra in arrays
        ]
        for i, (end, length) in enumerate(zip(ends.tolist(), episodes.lengths.tolist(), strict=True)):
            group = h5g.create(self.root, b"episode_%d" % self.count, gcpl=self.group_options)
            for key, value in [
                (b"id", self.count),
                (b"total_steps", length),
                *((b"seed", s) for s in episodes.seeds[i : i + 1]),
            ]:
                attribute = h5a.create(group, key, h5t.NATIVE_INT64, _dataspace(()))
                attribute.write(np.array(value, dtype=np.int64), h5t.NATIVE_INT64)
            for subgroup in subgroups:
                h5g.create(group, subgroup, gcpl=self.group_options)
            for key, array, extra, kind in columns:
                part = array[end - length + extra * i : end + extra * (i + 1)]
                # Episodes of one length and ending share their flags: a link is quicker than a dataset.
                first = (
                    self._flags.setdefault((key, part.tobytes()), self.count)
                    if part.dtype == bool and part.ndim == 1
                    else self.count
                )
                if first != self.count:
                    group.links.create_hard(key, self.root, b"episode_%d/%b" % (first, key))
                    continue
                dataset = h5d.create(group, key, kind, _dataspace(part.shape), dcpl=self.array_options)
                dataset.write(h5s.ALL, h5s.ALL, part, kind)
            self.count += 1
