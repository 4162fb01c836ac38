"""Read a Minari dataset, without running anything that its metadata names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from offbench.data.dataset import Data, Episode
from offbench.data.spaces import DataError, flat_action_space, flat_space, flatten


def read(folder: Path, horizon: int) -> Data:
    """`folder` is the dataset's own, which holds `data/metadata.json`."""
    from minari.dataset.minari_storage import MinariStorage

    try:
        metadata = MinariStorage.read_raw_metadata(folder / "data")
        # Minari would find a missing space by calling the entry point that the file names.
        if missing := {"observation_space", "action_space"} - metadata.keys():
            raise DataError(f"Its metadata.json has no {' and no '.join(sorted(missing))}.")
        storage = MinariStorage.read(folder / "data")
        return Data.from_episodes(
            _episodes(storage),
            flat_space(storage.observation_space),
            flat_action_space(storage.action_space),
            horizon,
        )
    except DataError:
        raise
    except (OSError, ValueError, KeyError, AssertionError) as error:
        raise DataError(f"Its files are damaged ({type(error).__name__}: {error}).") from error


def _episodes(storage: Any) -> Iterator[Episode]:
    for stored in storage.get_episodes(range(storage.total_episodes)):
        log_probs = (stored["infos"] or {}).get("log_prob")
        yield Episode(
            observations=flatten(storage.observation_space, stored["observations"]),
            actions=flatten(storage.action_space, stored["actions"]),
            rewards=np.asarray(stored["rewards"]),
            terminated=bool(np.any(stored["terminations"][-1:])),
            # With T + 1 rows, the first belongs to the reset.
            log_probs=None if log_probs is None else np.asarray(log_probs)[-len(stored["rewards"]) :],
        )
