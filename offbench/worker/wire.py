"""Messages between the harness and a worker: JSON and arrays of numbers, so that neither can carry code."""

import json
import math
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

Message = dict[str, Any]

LENGTH = struct.Struct("<I")
MAX_HEADER_BYTES = 2**20
MAX_ARRAY_BYTES = 2**30
NUMERIC_KINDS = "biuf"


class WireError(Exception):
    """The other side sent something that is not a message."""


class Channel:
    def __init__(self, connection: socket.socket, tick: Callable[[], None] = lambda: None) -> None:
        """`tick` is called before each wait on the socket. It may raise to give up."""
        self._connection = connection
        self._tick = tick

    def send(self, **message: Any) -> None:
        arrays = {name: value for name, value in message.items() if isinstance(value, np.ndarray)}
        layout = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
        header = json.dumps(
            [{name: message[name] for name in message if name not in arrays}, layout]
        ).encode()
        rest = memoryview(
            b"".join([LENGTH.pack(len(header)), header, *(a.tobytes() for a in arrays.values())])
        )
        while rest:
            self._tick()
            with suppress(TimeoutError):
                rest = rest[self._connection.send(rest) :]

    def receive(self) -> Message:
        """Raises EOFError once the other side has gone."""
        try:
            (size,) = LENGTH.unpack(self._read(LENGTH.size))
            if size > MAX_HEADER_BYTES:
                raise ValueError(f"a header of {size} bytes")
            fields, layout = json.loads(self._read(size))
            message, allowance = dict(fields), MAX_ARRAY_BYTES
            for name, code, shape in layout:
                dtype = np.dtype(str(code))
                size = math.prod(map(int, shape)) * dtype.itemsize
                if dtype.kind not in NUMERIC_KINDS or not 0 <= size <= allowance:
                    raise ValueError(f"an array of {dtype} with shape {shape}")
                allowance -= size
                message[name] = np.frombuffer(self._read(size), dtype).reshape(shape)
        except (ValueError, TypeError, RecursionError, OverflowError, SyntaxError) as error:
            raise WireError(str(error)[:200]) from error
        return message

    def _read(self, size: int) -> bytearray:
        buffer = bytearray(size)
        rest = memoryview(buffer)
        while rest:
            self._tick()
            with suppress(TimeoutError):
                if not (count := self._connection.recv_into(rest)):
                    raise EOFError
                rest = rest[count:]
        return buffer
