"""A results folder: the records, and under `.runs` each run's progress, learning curve and frozen policy."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel

from offbench.errors import InputError
from offbench.files import make_folder, remove, write_text
from offbench.harness.plan import Attempt
from offbench.record import Record, Training

KEY_CHARACTERS = 16


class Progress(BaseModel):
    """How far a run has come: trained once it has `training`, estimated once it has `ope`."""

    format: int = 1
    threads: int | None = None
    device: str | None = None
    config: dict[str, Any] | None = None
    training: Training | None = None
    versions: dict[str, str] = {}
    policy_hash: str | None = None
    ope: dict[str, Any] | None = None
    verdict: dict[str, Any] | None = None
    departures: list[dict[str, Any]] = []
    judged: dict[str, Any] | None = None
    """Once it has been chosen: its estimates on episodes that had no part in the choice."""

    @classmethod
    def read(cls, folder: Path) -> "Progress":
        path = folder / "PROGRESS"
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()


class Announcement(BaseModel):
    """Which run a folder holds."""

    format: int = 1
    agent: str
    settings: str
    task: str
    seed: int
    steps: int
    slurm_job: str | None = None


class RunFolder:
    def __init__(self, results: Path, attempt: Attempt, seed: int) -> None:
        self.results, self.attempt, self.seed = results, attempt, seed
        self.key = attempt.key(seed)
        self.path = results / ".runs" / self.key[:KEY_CHARACTERS]
        self.work, self.policy, self.curve = (
            self.path / "work",
            self.path / "policy",
            self.path / "curve.jsonl",
        )
        self.journal = self.path / "actions"
        self._records = results / attempt.task.id / attempt.agent.name
        self._budget = f"{attempt.track}-{attempt.steps}-steps" if attempt.development else attempt.track

    @contextmanager
    def locked(self, while_waiting: Callable[[], None]) -> Iterator[None]:
        """Keeps a second command off this run."""
        lock = FileLock(make_folder(self.path) / "lock")
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
                break
            while_waiting()
        try:
            yield
        finally:
            lock.release()

    def progress(self) -> Progress:
        return Progress.read(self.path)

    def is_announced(self) -> bool:
        return (self.path / "RUN").exists()

    def announcement(self) -> Announcement:
        return Announcement.model_validate_json((self.path / "RUN").read_bytes())

    def announce(self, slurm_job: str | None = None) -> None:
        if slurm_job or not self.is_announced():
            attempt = self.attempt
            about: dict[str, Any] = {
                "agent": attempt.agent.name,
                "settings": attempt.settings,
                "task": attempt.task.id,
            }
            found = Announcement(**about, seed=self.seed, steps=attempt.steps, slurm_job=slurm_job)
            write_text(self.path / "RUN", found.model_dump_json())

    def advance(self, **reached: Any) -> None:
        write_text(self.path / "PROGRESS", self.progress().model_copy(update=reached).model_dump_json())

    def is_trained(self) -> bool:
        return self.progress().training is not None and (
            self.policy.exists() or (self.work / "state").exists()
        )

    def seconds_spent(self) -> float:
        """On training, before it was interrupted."""
        lines = self.curve.read_text().splitlines(keepends=True) if self.curve.exists() else []
        whole = [line for line in lines if line.endswith("\n")]
        if whole != lines:
            write_text(self.curve, "".join(whole))
        return float(json.loads(whole[-1])["seconds"]) if whole else 0.0

    def forget_training(self) -> None:
        for path in (self.path / "PROGRESS", self.work, self.curve, self.policy, self.journal):
            remove(path)

    def record(self) -> Record | None:
        return next(map(Record.read, self._records.glob(f"*-{self.key[:KEY_CHARACTERS]}.json")), None)

    def final_record(self) -> Record | None:
        """A run that failed before the simulator started has seen nothing, and may be tried again."""
        record = self.record()
        return record if record and (record.status == "ok" or record.failed_in == "simulator") else None

    def write_record(self, make: Callable[[int], Record]) -> Record:
        """`make` gets the attempt's number: that of its other seeds, or else the next one."""
        with FileLock(self.results / ".runs" / "lock"):
            earlier = [Record.read(path) for path in self._records.glob(f"{self._budget}-attempt*.json")]
            numbers = {record.hashes.attempt: record.attempt for record in earlier}
            record = make(numbers.get(self.attempt.hash, max(numbers.values(), default=0) + 1))
            name = f"{self._budget}-attempt{record.attempt}-seed{self.seed}-{self.key[:KEY_CHARACTERS]}.json"
            fields = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in record.as_json().items())
            write_text(self._records / name, "{\n" + ",\n".join(fields) + "\n}\n")
        return record


def open_results(folder: Path) -> Path:
    try:
        write_text(make_folder(folder / ".runs") / ".gitignore", "*\n")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    return folder
