"""Turn behaviour policies into a dataset."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from offbench.collect.policies import Behaviour
from offbench.collect.rollout import Env, Episodes, Simulators
from offbench.collect.storage import write_dataset
from offbench.collect.workers import Shard
from offbench.errors import InputError

# Part of every built-in recipe: another size gives other episodes.
SHARD_STEPS = 25_000


def plan_shards(policies: Sequence[Behaviour], steps: int, seed: int) -> list[Shard]:
    """An equal share of the steps for each policy, in pieces whose size has nothing to do with the cores."""
    if not policies or steps < len(policies) or seed < 0:
        raise InputError(
            f"A dataset needs a policy, a step for each policy and a seed from 0 up, not {len(policies)} "
            f"policies, {steps} steps and seed {seed}."
        )
    per_policy = -(-steps // (len(policies) * SHARD_STEPS))
    count = per_policy * len(policies)
    return [
        Shard(policies[i // per_policy], steps * (i + 1) // count - steps * i // count, (seed, i))
        for i in range(count)
    ]


def trim_surplus(
    shards: Sequence[Shard], results: Iterable[Episodes], progress: Callable[[int, int], None] | None
) -> Iterator[Episodes]:
    """Every shard runs over by part of an episode. Dropping whole episodes keeps that from adding up."""
    total, due, done = sum(shard.steps for shard in shards), 0, 0
    if progress:
        progress(0, total)
    for shard, episodes in zip(shards, results, strict=True):
        due += shard.steps
        if done < due:
            kept = episodes.covering(due - done)
            done += len(kept.rewards)
            yield kept
        if progress:
            progress(due, total)


def record(
    make_env: Callable[[], Env],
    policies: Sequence[Behaviour],
    steps: int,
    folder: Path,
    *,
    seed: int = 0,
    dataset_id: str | None = None,
    description: str = "",
    progress: Callable[[int, int], None] | None = None,
) -> None:
    """Writes a Minari dataset of whole episodes, with an equal share of the steps from each policy.

    It runs in this process, so `make_env` may be any callable. The id defaults to the folder's name.
    """
    shards = plan_shards(policies, steps, seed)
    with Simulators(make_env) as simulators:
        write_dataset(
            folder,
            trim_surplus(shards, (shard.roll_out(simulators) for shard in shards), progress),
            simulators.observation_space,
            simulators.action_space,
            simulators.spec,
            {"dataset_id": dataset_id or folder.resolve().name, "description": description},
        )
