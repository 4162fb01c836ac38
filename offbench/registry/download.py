"""Fetch datasets from their hosts."""

from pathlib import Path

from filelock import FileLock

from offbench.errors import InputError
from offbench.files import make_folder, remove
from offbench.progress import console


def download_minari(dataset_id: str, destination: Path) -> None:
    """The dataset appears whole or not at all, also when two commands ask for it at once."""
    from minari.storage.remotes import get_cloud_storage

    # Under a fixed name, so that a broken download keeps the files that it had finished.
    partial = make_folder(destination.parent) / f".{destination.name}.partial"
    try:
        with FileLock(partial.with_suffix(".lock")):
            if (destination / "data" / "metadata.json").exists():
                return
            console.print(f"Downloading {dataset_id}")
            get_cloud_storage().download_dataset(dataset_id, partial)
            if not (partial / dataset_id / "data" / "metadata.json").exists():
                raise FileNotFoundError("the host did not supply it")
            (partial / dataset_id).replace(destination)
            remove(partial)
    except Exception as error:  # The hosts' clients share no base class of errors.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"Could not download {dataset_id}: {reason}\nTry again later, or put a copy of the dataset in "
            f"{destination}, or point MINARI_DATASETS_PATH at a folder that has it."
        ) from error
