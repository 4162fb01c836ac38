"""d3rlpy's FQE of one DOPE policy, printed with its seconds. It runs under d3rlpy's interpreter.

python benchmarks/d3rlpy_fqe.py LOG WEIGHTS DISCOUNT
"""

import sys
import time
from pathlib import Path
from types import SimpleNamespace

import d3rlpy
import numpy as np
import torch
from dope_agent import Policy

sys.path.insert(0, str(Path(__file__).parents[1] / "submissions" / "d3rlpy"))
from agent import episodes

STEPS = 46_000
"""Its target moves every 100 updates, and 460 backups cover 99% of a return discounted by 0.99."""


def main(log: Path, weights: Path, discount: float) -> None:
    data = SimpleNamespace(**{path.stem: np.load(path) for path in log.glob("*.npy")})
    policy, began = Policy(dict(np.load(weights))), time.process_time()
    mean, spread = data.observations.mean(0), data.observations.std(0)
    scaler = d3rlpy.preprocessing.StandardObservationScaler(mean, spread, eps=0)

    def next_actions(scaled: torch.Tensor) -> torch.Tensor:
        return torch.tensor(policy.act(scaled.numpy() * spread + mean), dtype=torch.float32)

    d3rlpy.seed(0)
    target = SimpleNamespace(impl=SimpleNamespace(predict_best_action=next_actions))
    fqe = d3rlpy.ope.FQE(target, d3rlpy.ope.FQEConfig(gamma=discount, observation_scaler=scaler))
    fqe.fit(
        d3rlpy.dataset.create_infinite_replay_buffer(list(episodes(data, 0))),
        n_steps=STEPS,
        n_steps_per_epoch=STEPS,
        show_progress=False,
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
    )
    starts = np.tile(data.observations[data.timesteps == 0], (8, 1))
    value = fqe.predict_value(starts, policy.act(starts).astype(np.float32)).mean()
    print(float(value), time.process_time() - began)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]))
