"""Train for a moment, freeze and act, so that a mistake shows before the real training and not after it."""

import tempfile
from pathlib import Path

import numpy as np

from offbench.errors import AgentError, ContractError
from offbench.files import home, make_folder
from offbench.harness.frozen import freeze
from offbench.harness.plan import Attempt, Placement
from offbench.harness.rollout import EPISODES
from offbench.harness.sealed_policy import sealed_policy
from offbench.harness.training import train
from offbench.progress import bar
from offbench.worker.acting import checked_actions

MIN_BUDGET = 100
SECONDS = 20


def rehearse(attempt: Attempt, placement: Placement) -> None:
    """Raises where the agent is at fault. It is silent where it cannot tell."""
    if attempt.steps <= MIN_BUDGET or attempt.agent.is_baseline:
        return
    steps = min(100, attempt.steps // 50)
    try:
        with bar(f"{attempt.agent.name} on {attempt.task.id}: rehearsing"):
            _try(attempt, placement, steps)
    except AgentError as error:
        # Too little training can leave a sound policy unable to act, so it gets a second, longer chance.
        if isinstance(error, ContractError) or not _passes(attempt, placement, attempt.steps // 10):
            raise AgentError(
                f"{error}\nFound in a rehearsal with run.steps = {steps} (--no-rehearsal skips it)."
            ) from None


def _passes(attempt: Attempt, placement: Placement, steps: int) -> bool:
    try:
        return _try(attempt, placement, steps)
    except AgentError:
        return False


class _UnfinishedError(AgentError):
    pass


def _try(attempt: Attempt, placement: Placement, steps: int) -> bool:
    """False where training did not finish. If that is a real fault, the real run meets it as soon."""
    try:
        try_out(attempt, placement, steps, min(SECONDS, attempt.training_seconds))
    except _UnfinishedError:
        return False
    return True


def try_out(attempt: Attempt, placement: Placement, steps: int, seconds: float) -> None:
    with tempfile.TemporaryDirectory(dir=make_folder(home() / "jobs")) as name:
        folder = Path(name)
        try:
            [trained] = train(
                attempt, {0: folder / "work"}, placement, steps=steps, seconds=seconds, quiet=True
            )
        except ContractError:
            raise
        except AgentError as error:
            raise _UnfinishedError(error) from None
        freeze(attempt.agent, trained.state, folder / "policy", config=trained.config)
        data = attempt.data.load()
        observations = data.observations[np.resize(data.episode_starts, EPISODES)]
        with sealed_policy(attempt, folder / "policy", placement.device, lambda line: None) as policy:
            policy.reset(EPISODES, 0)
            checked_actions(policy.act(observations), EPISODES, data.action_space)
            policy.tell(np.zeros(EPISODES, dtype=np.float32))
