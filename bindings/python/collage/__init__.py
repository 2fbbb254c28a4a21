"""Collage for Python: distributed objects, barriers and commands.

    with collage.Node(join=["head:4242"]) as node:
        camera = node.map("camera")
        print(camera.value["Zoom"])

Timeouts are in seconds, and None waits without a limit. Ctrl-C ends a wait.
"""

from ._barriers import Barrier, FrameLock, Round
from ._commands import Handler
from ._election import Election
from ._errors import (
    BrokenError,
    BusyError,
    ClosedError,
    Error,
    ExistsError,
    GoneError,
    InvalidError,
    MasterGoneError,
    MismatchError,
    NoHandlerError,
    NotFoundError,
    OverloadedError,
    PeerLostError,
    RemoteError,
    StaleError,
    SupersededError,
    TimedOutError,
    TooLargeError,
    UnsupportedError,
)
from ._node import Node, Peer
from ._objects import HEAD, NEWEST, NEXT, Change, Master, Replica
from ._values import Key, Opaque, Typed

__all__ = [
    "HEAD",
    "NEWEST",
    "NEXT",
    "Barrier",
    "BrokenError",
    "BusyError",
    "Change",
    "ClosedError",
    "Election",
    "Error",
    "ExistsError",
    "FrameLock",
    "GoneError",
    "Handler",
    "InvalidError",
    "Key",
    "Master",
    "MasterGoneError",
    "MismatchError",
    "NoHandlerError",
    "Node",
    "NotFoundError",
    "Opaque",
    "OverloadedError",
    "Peer",
    "PeerLostError",
    "RemoteError",
    "Replica",
    "Round",
    "StaleError",
    "SupersededError",
    "TimedOutError",
    "TooLargeError",
    "Typed",
    "UnsupportedError",
]
