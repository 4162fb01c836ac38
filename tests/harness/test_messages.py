import socket
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Literal

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from offbench.cli.runs import parse_settings
from offbench.errors import InputError
from offbench.worker.acting import checked_actions
from offbench.worker.agent import configure
from offbench.worker.wire import LENGTH, Channel, WireError

NUMERIC = arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.floating_dtypes()


@given(arrays.arrays(NUMERIC, arrays.array_shapes(min_dims=0, min_side=0)), st.text())
def test_a_message_arrives_as_it_was_sent(array, text):
    left, right = socket.socketpair()
    with left, right:
        Channel(left).send(array=array.T, text=text)
        message = Channel(right).receive()
    np.testing.assert_array_equal(message["array"], array.T, strict=True)
    assert message["text"] == text


@given(
    st.binary(max_size=40)
    | st.sampled_from([b'[{}, [["a", "f8", [-1, -9999999999]]]]', b"[1, 2]", b"[" * 9999])
)
def test_anything_else_is_refused(header):
    left, right = socket.socketpair()
    with left, right:
        left.sendall(LENGTH.pack(len(header)) + header)
        left.shutdown(socket.SHUT_WR)
        with pytest.raises(WireError):
            Channel(right).receive()


def test_actions_are_clipped_and_finished_rows_ignored():
    actions = checked_actions([[np.nan], [5.0], [-0.5]], 3, Box(-1, 2, (1,)), rows=np.array([1, 2]))
    assert actions.tolist() == [[2], [-0.5]]
    assert checked_actions([-1.0, 0.0], 2, Discrete(2, start=-1)).tolist() == [-1, 0]


@dataclass
class Config:
    lr: float = 0.1
    size: int = 1
    hidden: tuple[int, ...] = ()
    on: bool = False
    cap: float | None = 1.0
    kind: Literal["a", "b"] = "a"


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        *[("lr=1e-3", 0.001), ("lr=1", 1.0), ("lr = .5", 0.5), ("size=1e3", 1000), ("size=10_000", 10_000)],
        *[("hidden=64,64", (64, 64)), ("hidden=[8, 8]", (8, 8)), ("hidden=8", (8,)), ("kind=b", "b")],
        *[("on=true", True), ("on=True", True), ("cap=None", None), ("cap=null", None)],
    ],
)
def test_settings_as_people_type_them(setting, value):
    found = configure(SimpleNamespace(Config=Config), parse_settings([setting]))[
        setting.split("=")[0].strip()
    ]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize("setting", ["size=1.5", "size=true", "on=no", "hidden=a", "kind=c", "lr=0,1", "lr="])
def test_a_setting_of_the_wrong_type_is_refused(setting):
    with pytest.raises(InputError, match="takes"):
        configure(SimpleNamespace(Config=Config), parse_settings([setting]))
