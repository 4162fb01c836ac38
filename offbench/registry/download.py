"""Fetch datasets from their hosts. One appears whole or not at all, also when two commands ask at once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ConfigDict

from offbench.data import DataError, minari
from offbench.errors import InputError
from offbench.files import file_digest, make_folder, remove
from offbench.progress import bar, console

D4RL_HOST = "http://rail.eecs.berkeley.edu/datasets/offline_rl/gym_mujoco_v2"
D4RL_MIRROR_REPOSITORY = "imone/D4RL"
SILENCE_SECONDS = 30
CHUNK_BYTES = 2**18


class Published(BaseModel):
    """A file whose size and checksum are known, so that any host will do."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    file: str
    bytes: int
    sha256: str

    def check(self, path: Path) -> None:
        if (size := path.stat().st_size) != self.bytes:
            raise DataError(f"It has {size:,} bytes, and the published file has {self.bytes:,}.")
        if (found := file_digest(path)) != self.sha256:
            raise DataError(f"Its SHA-256 checksum is {found[:12]}…, not the published {self.sha256[:12]}….")


@contextmanager
def _draft_of(destination: Path) -> Iterator[Path]:
    """Yield the place for an unfinished download, which one command at a time has to itself."""
    draft = make_folder(destination.parent) / f".{destination.name}.partial"
    lock = FileLock(draft.with_suffix(".lock"))
    try:
        lock.acquire()
    except OSError as error:
        raise InputError(f"Cannot download to {destination.parent}: {error.strerror}.") from error
    try:
        yield draft
    finally:
        lock.release()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def download_minari(dataset_id: str, destination: Path) -> None:
    from minari.storage.remotes import get_cloud_storage

    with _draft_of(destination) as draft:
        if minari.holds_dataset(destination):
            return
        if any(destination.glob("*")):
            raise InputError(f"{destination} has no data/metadata.json. Remove it to download {dataset_id}.")
        # Given a dead host and a folder with something in it, the client would report success.
        remove(draft)
        console.print(f"Downloading {dataset_id}")
        try:
            get_cloud_storage().download_dataset(dataset_id, draft)
            if not minari.holds_dataset(draft / dataset_id):
                raise FileNotFoundError("the host has no dataset of that name")
            # Minari verifies nothing. A file that is cut short does not open.
            next(minari.Log([draft / dataset_id]).episodes(), None)
            (draft / dataset_id).replace(destination)
        except Exception as error:  # The hosts' clients share no base class of errors.
            raise InputError(
                f"Could not download {dataset_id}: {_first_line(error)}\nTry again later, or put a copy of "
                f"the dataset in {destination}, or point MINARI_DATASETS_PATH at a folder that has it."
            ) from error
        finally:
            remove(draft)


def d4rl_urls(file: str) -> list[str]:
    from huggingface_hub import constants, hf_hub_url

    if own := os.environ.get("OFFBENCH_D4RL_URL"):
        return [f"{own.rstrip('/')}/{file}"]
    # One switch keeps both kinds of download off the network.
    if constants.HF_HUB_OFFLINE:
        return []
    return [f"{D4RL_HOST}/{file}", hf_hub_url(D4RL_MIRROR_REPOSITORY, file, repo_type="dataset")]


def download_d4rl(task_id: str, published: Published, destination: Path) -> None:
    """Try each host in turn. A broken download goes on from where it stopped."""
    from http.client import HTTPException

    with _draft_of(destination) as draft:
        if destination.is_file():
            return
        faults = []
        for url in d4rl_urls(published.file):
            try:
                _receive(url, published, draft, f"Downloading {task_id} ({published.bytes / 1e6:,.0f} MB)")
                published.check(draft)
            except (OSError, HTTPException, ValueError) as error:
                if isinstance(error, DataError):
                    remove(draft)
                faults.append(f"{url}: {_first_line(error)}")
            else:
                draft.replace(destination)
                return
    raise InputError(
        f"Could not download {task_id}.\n  "
        + "\n  ".join(faults or ["HF_HUB_OFFLINE is set."])
        + f"\nTry again later, or put a copy of the file at {destination}, or point OFFBENCH_D4RL_URL at a "
        "mirror."
    )


def _receive(url: str, published: Published, draft: Path, description: str) -> None:
    from http import HTTPStatus
    from urllib.request import Request, urlopen

    size = draft.stat().st_size if draft.exists() else 0
    if size >= published.bytes:
        return
    request = Request(url, headers={"Range": f"bytes={size}-"} if size else {})
    with urlopen(request, timeout=SILENCE_SECONDS) as response, bar(description) as update:
        size = size if response.status == HTTPStatus.PARTIAL_CONTENT else 0
        offered = response.headers.get("Content-Length")
        if offered and size + int(offered) != published.bytes:
            raise DataError(
                f"It has {size + int(offered):,} bytes, so its checksum cannot be that of the published "
                f"file, which has {published.bytes:,}."
            )
        with draft.open("ab" if size else "wb") as file:
            while size <= published.bytes and (chunk := response.read(CHUNK_BYTES)):
                size += file.write(chunk)
                update(size, published.bytes)
    if size < published.bytes:
        raise ConnectionError(f"The connection closed after {size:,} of {published.bytes:,} bytes.")
