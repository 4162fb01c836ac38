"""`offbench.datasets.import_log`: store a table as a Minari dataset."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from offbench import registry
from offbench.data import DataError
from offbench.data.reading import taking_notes
from offbench.errors import InputError
from offbench.files import minari_root
from offbench.progress import console
from offbench.registry import catalog, unlisted
from offbench.tables.layout import Layout

if TYPE_CHECKING:
    import pandas as pd


def import_log(table: "str | os.PathLike[str] | pd.DataFrame", name: str, **layout: Any) -> dict[str, Any]:
    """Store a CSV, TSV or Parquet file, or a DataFrame, as the task `name`. `Layout` has the options.

    Returns the dataset's `folder`, its `steps` and `episodes`, and the `notes` on what was assumed.
    """
    from offbench.collect.rollout import Episodes
    from offbench.collect.storage import check_vacant, write_dataset
    from offbench.tables import reader

    if (
        not unlisted.is_minari_id(name)
        or name in registry.tasks()
        or name.split("/")[0] in catalog.OWN_NAMESPACES
    ):
        raise InputError(f"A dataset needs a new name of the form plant/line1-v0, not {name!r}.")
    check_vacant(folder := minari_root() / name)
    source = Path(table).expanduser() if isinstance(table, str | os.PathLike) else table
    try:
        with taking_notes() as notes:
            data, vocabulary = reader.read(source, Layout(**layout))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"--{str(fault['loc'][0]).replace('_', '-')}: {fault['msg']}.") from None
    except DataError as error:
        raise InputError(
            f"Cannot import {source if isinstance(source, Path) else 'the table'}. {error}"
        ) from None
    for text in notes:
        console.print(text)
    lengths = data.episode_lengths
    episodes = Episodes(
        observations=data.observations,
        actions=data.actions,
        log_probs=np.empty(0) if data.log_probs is None else data.log_probs,
        rewards=data.rewards,
        terminations=data.terminations,
        truncations=data.truncations,
        final_observations=data.next_observations[lengths.cumsum() - 1],
        lengths=lengths,
        seeds=np.empty(0),
    )
    metadata = {
        "dataset_id": name,
        "description": "Imported from a table",
        "offbench_notes": notes,
        unlisted.VOCABULARY: vocabulary.model_dump(),
    }
    write_dataset(folder, [episodes], data.observation_space, data.action_space, None, metadata)
    return {"name": name, "folder": str(folder), "steps": len(data), "episodes": len(lengths), "notes": notes}
