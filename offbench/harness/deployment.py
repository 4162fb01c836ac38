"""`offbench.load_policy`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from offbench.errors import InputError
from offbench.harness import frozen
from offbench.harness.agent import ENTRY
from offbench.harness.local_import import local_agent
from offbench.record import DEFAULT_RESULTS, Record
from offbench.tables.vocabulary import SpeakingPolicy, Vocabulary
from offbench.worker import state


def load_policy(
    source: str | os.PathLike[str] | Mapping[str, Any], *, out: str | os.PathLike[str] = DEFAULT_RESULTS
) -> Any:
    """Load a frozen policy into this process. That runs its code, unsealed: load only what you trust.

    `source` is the policy's folder, its record's file, or a record that `evaluate(..., out=out)` returned.
    A policy that learned from a table takes its rows, and answers in its units and words.
    """
    if isinstance(source, Mapping):
        folder = _folder_of(Record.model_validate(source), [Path(out).expanduser()])
    elif (folder := Path(source).expanduser()).is_file():
        folder = _folder_of(Record.read(folder), list(folder.resolve().parents))
    folder = folder.resolve()
    words = frozen.verify(folder).get("vocabulary")
    baselines = folder / "lib" / "offbench_baselines"
    with local_agent(
        folder / ENTRY, owns_folder=True, baselines=baselines if baselines.exists() else None
    ) as agent:
        policy = state.load(agent, folder / "state")
    return SpeakingPolicy(policy, Vocabulary.model_validate(words)) if words else policy


def _folder_of(record: Record, candidates: list[Path]) -> Path:
    if record.policy is None:
        raise InputError("That run failed before it had a policy.")
    for results in candidates:
        if (results / record.policy).is_dir():
            return results / record.policy
    raise InputError(
        f"The policy {record.policy} is not under {candidates[0]}. It stays in the results folder of the "
        "machine that trained it."
    )
