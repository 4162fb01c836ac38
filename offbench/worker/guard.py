"""Refuse to import simulators. Inside the seal their files are unreadable anyway, and this says why."""

import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

SIMULATORS = [
    "Box2D",
    "ale_py",
    "brax",
    "d4rl",
    "dm_control",
    "envpool",
    "gymnasium_robotics",
    "gymnax",
    "icu_sepsis",
    "mujoco",
    "mujoco_playground",
    "mujoco_py",
    "mujoco_warp",
    "ogbench",
    "pybullet",
    "pybullet_envs",
]
GYM_PACKAGES = ["gym", "gymnasium"]
"""Their spaces are allowed; the folders under their `envs` are not."""
GYM_SIMULATORS = ["box2d", "classic_control", "mujoco", "phys2d", "tabular", "toy_text"]

FORBIDDEN = {
    *SIMULATORS,
    *(f"{package}.envs.{name}" for package in GYM_PACKAGES for name in GYM_SIMULATORS),
    *(f"offbench.{name}" for name in ["collect", "envs", "harness", "registry"]),
}


class _Guard(MetaPathFinder, Loader):
    # It fails on loading, not on finding, because libraries probe for optional packages with `find_spec`.
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in FORBIDDEN else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        raise ModuleNotFoundError(
            f"{spec.name} is sealed off: an offline agent has only the `data` that it is given.",
            name=spec.name,
        )

    def exec_module(self, module: ModuleType) -> None:
        raise NotImplementedError


def install() -> None:
    sys.meta_path.insert(0, _Guard())
