"""Hold episodes out of training, so that a policy is estimated on some that it has never seen."""

from typing import NamedTuple

import numpy as np
from filelock import FileLock

from offbench.files import digest
from offbench.registry.cache import Cached
from offbench.registry.task import Task

HELD_OUT_SHARE = 0.3
MIN_EPISODES = 7
MIN_WINDOWS = 20


class Split(NamedTuple):
    training: Cached
    held_out: Cached
    choosing: Cached
    judging: Cached
    """The two halves of `held_out`: one picks a candidate, and the other estimates it."""


def split(task: Task, cached: Cached) -> Split | None:
    """The latest episodes are held out where the log has an order in time. None where there are too few."""
    data, words = cached.load(), task.vocabulary
    timesteps, is_process = data.timesteps, bool(words and words.is_process)
    if is_process:
        timesteps = timesteps % max(1, min(data.horizon, len(data) // MIN_WINDOWS))
    pieces = np.cumsum(timesteps == 0) - 1
    if (count := int(pieces[-1]) + 1) < MIN_EPISODES:
        return None
    is_ordered = is_process or bool(words and words.in_time_order)
    places = pieces if is_ordered else np.random.RandomState(0).permutation(count)[pieces]
    first, second = (count - round(share * count) for share in (HELD_OUT_SHARE, HELD_OUT_SHARE / 2))
    parts = []
    for name, (low, high) in zip(
        Split._fields, [(0, first), (first, count), (first, second), (second, count)], strict=True
    ):
        fingerprint = digest([cached.fingerprint, name, is_ordered, is_process])
        folder = cached.folder.with_name(fingerprint[:24])
        with FileLock(folder.with_suffix(".lock")):
            if not Cached.find(folder, verify=True):
                part = data.select_rows((low <= places) & (places < high), timesteps)
                Cached(folder, part.fingerprint()).write(part)
        parts.append(Cached(folder, fingerprint))
    return Split(*parts)
