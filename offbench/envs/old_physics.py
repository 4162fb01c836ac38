"""The physics of D4RL's data. Before 2.1.1, MuJoCo weighed a capsule as a cylinder one radius longer."""

from functools import cache
from typing import Any
from xml.etree import ElementTree

import numpy as np

_POSE = ("pos", "quat", "axisangle", "euler")


def _old_weight(capsule: ElementTree.Element) -> dict[str, str]:
    """The attributes of a cylinder that touches nothing, and weighs what the capsule used to."""
    cylinder = {"type": "cylinder", "contype": "0", "conaffinity": "0", "rgba": "0 0 0 0"}
    radius, *half_length = map(float, capsule.attrib["size"].split())
    if "fromto" not in capsule.attrib:
        pose = {name: value for name, value in capsule.attrib.items() if name in _POSE}
        return cylinder | pose | {"size": f"{radius} {half_length[0] + radius / 2}"}
    start, end = np.array(capsule.attrib["fromto"].split(), dtype=float).reshape(2, 3)
    extension = (end - start) / np.linalg.norm(end - start) * radius / 2
    ends = [*(start - extension), *(end + extension)]
    return cylinder | {"size": str(radius), "fromto": " ".join(map(str, ends))}


@cache
def _old_model_text(path: str) -> str:
    model = ElementTree.parse(path).getroot()
    for body in model.iter("body"):
        for capsule in body.findall("geom[@type='capsule']"):
            ElementTree.SubElement(body, "geom", _old_weight(capsule))
            capsule.set("mass", "0")
    return ElementTree.tostring(model, encoding="unicode")


def restore_old_capsules(env: Any) -> None:
    """Recompile a Gymnasium MuJoCo environment's model: much that MuJoCo precomputes follows the masses."""
    import mujoco

    env.model = mujoco.MjModel.from_xml_string(_old_model_text(env.fullpath))
    env.data = mujoco.MjData(env.model)
    env.mujoco_renderer.model, env.mujoco_renderer.data = env.model, env.data
