"""The returns of uniform random actions, which score 0 on the `mujoco/*` tasks.

python benchmarks/random_returns.py
"""

import statistics

from offbench.envs.simulator import Simulator

EPISODES, HORIZON = 200, 1000


def random_returns(simulator: Simulator, episodes: int = EPISODES) -> list[float]:
    """Episode k seeds the simulator and the actions with k."""
    returns = []
    with simulator.make(HORIZON) as env:
        for seed in range(episodes):
            env.reset(seed=seed)
            env.action_space.seed(seed)
            total, ended = 0.0, False
            while not ended:
                _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
                total, ended = total + float(reward), terminated or truncated
            returns.append(total)
    return returns


if __name__ == "__main__":
    for name in ["Hopper-v5", "HalfCheetah-v5", "Walker2d-v5", "Ant-v5"]:
        found = random_returns(Simulator(id=name))
        print(f"{name}: {statistics.fmean(found):.2f} ± {statistics.stdev(found) / EPISODES**0.5:.2f}")
