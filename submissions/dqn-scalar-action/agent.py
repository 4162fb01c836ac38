"""The `dqn` baseline, unchanged. `submission.toml` gives it the network that diverges."""

from offbench_baselines.dqn import Config, train

__all__ = ["Config", "train"]
