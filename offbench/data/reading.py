"""What the readers of logs share: notes, the limit on size, and one message for a damaged file."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from offbench.data.spaces import DataError

MEMORY_SHARE = 0.5
"""Of this machine's memory, the most that a log's arrays may take: converting them needs a second copy."""


class DataNote(UserWarning):
    """Something that a reader assumed or left out. Agents can read it, so it names no file or task."""


def note(text: str) -> None:
    warnings.warn(text, DataNote, stacklevel=3)


@contextmanager
def taking_notes() -> Iterator[list[str]]:
    """The list has the block's notes once it has ended."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataNote)
        yield notes
    notes += [str(each.message) for each in caught if each.category is DataNote]


def check_size(steps: int, observation_size: int, action_size: int) -> None:
    needed = 4 * steps * (2 * observation_size + action_size)
    allowed = MEMORY_SHARE * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > allowed:
        raise DataError(
            f"Its {steps:,} steps would take {needed / 2**30:,.1f} GiB, and the limit is half of this "
            f"machine's memory, {allowed / 2**30:.1f} GiB."
        )


@contextmanager
def damage_named() -> Iterator[None]:
    """HDF5 and JSON meet a damaged file with errors of many kinds."""
    try:
        yield
    except DataError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AssertionError, RuntimeError) as error:
        raise DataError(f"It is damaged ({type(error).__name__}: {error}).") from error
