"""Generate a built-in dataset from its entry in the registry."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from offbench.collect.behaviours import builtin_task, collection_env, load_behaviour
from offbench.collect.mazes import Trips
from offbench.collect.recording import plan_shards, trim_surplus
from offbench.collect.storage import write_dataset
from offbench.collect.workers import roll_out_shards
from offbench.errors import InputError
from offbench.processes import cores


def generate(
    task_id: str,
    folder: Path,
    *,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    steps: int | None = None,
) -> None:
    """Writes the Minari dataset of a built-in task to `folder/data`, which must not exist yet.

    The files do not depend on `workers`, whose default is one per core. `progress` gets the steps done and
    the steps in all. `steps` overrides the recipe's size, for tests.
    """
    task, recipe = builtin_task(task_id)
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}.")
    with collection_env(task) as env:
        policies = [load_behaviour(name, env) for name in recipe.policies]
        evaluated = env.env if isinstance(env, Trips) else env
    shards = plan_shards(policies, recipe.steps if steps is None else steps, recipe.seed)
    metadata: dict[str, object] = {
        "dataset_id": task.id,
        "description": task.description,
        "algorithm_name": ", ".join(recipe.policies),
    }
    if task.reference is not None:
        metadata |= {"ref_min_score": task.reference.random, "ref_max_score": task.reference.expert}
    with closing(roll_out_shards(partial(collection_env, task), shards, workers or cores())) as results:
        write_dataset(
            Path(folder),
            trim_surplus(shards, results, progress),
            evaluated.observation_space,
            evaluated.action_space,
            evaluated.spec,
            metadata,
        )
