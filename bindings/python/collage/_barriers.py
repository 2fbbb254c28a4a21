"""Barriers and the frame lock."""

from ctypes import byref, c_bool, c_uint64
from dataclasses import dataclass
from datetime import datetime, timedelta

from . import _structs
from ._library import call, milliseconds, natural, uint64, wait
from ._objects import NEXT, Master, Replica
from ._resource import Follower, Resource
from ._values import EPOCH


@dataclass(frozen=True)
class Round:
    """What all who leave a barrier together get. The number is 0 if the others had swapped to a frame already."""

    number: int
    version: int
    time: datetime
    entered: int
    dropped: int


def _round(r: _structs.Round) -> Round:
    return Round(r.number, r.version, EPOCH + timedelta(microseconds=r.time // 1000), r.entered, r.dropped)


class Barrier(Follower):
    """One participant of a barrier."""

    _kind = "barrier"

    def enter(self, *, timeout: float | None = None) -> Round:
        """Waits until the height has entered. A timeout withdraws the entry."""
        released = _structs.Round()
        wait("barrier_enter", self._handle, milliseconds(timeout), byref(released))
        return _round(released)

    def show(self, master: Master, *, timeout: float | None = None) -> Round:
        """Enters for the application of a frame lock, with the master's newest version as the frame."""
        released = _structs.Round()
        wait("barrier_show", self._handle, master._handle, milliseconds(timeout), byref(released))
        return _round(released)

    def set_height(self, height: int, *, timeout: float | None = None) -> None:
        """Commits a new height, on the barrier's master. The others get it with sync."""
        wait("barrier_set_height", self._handle, natural(height, "height"), milliseconds(timeout))

    def sync(self, version: int = NEXT, *, timeout: float | None = None) -> int:
        """Moves the participant to a version of the barrier, or to HEAD, NEXT or NEWEST, and returns the one that it reaches."""
        reached = c_uint64()
        wait("barrier_sync", self._handle, uint64(version, "version"), milliseconds(timeout), byref(reached))
        return reached.value

    def promote(self, epoch: int, *, timeout: float | None = None) -> None:
        """Makes a standby the barrier's master."""
        wait("barrier_promote", self._handle, uint64(epoch, "epoch"), milliseconds(timeout))


class FrameLock(Resource):
    """Syncs a replica and enters a barrier, so that all who swap in a round show the same version."""

    _kind = "frame_lock"

    def __init__(self, barrier: Barrier, replica: Replica) -> None:
        super().__init__(replica)
        self._replica = replica
        with self._opening() as handle:
            call("frame_lock_new", barrier._handle, replica._handle, handle)

    def next(self, *, timeout: float | None = None) -> None:
        """Waits for a frame to draw. The first is the version that the replica holds."""
        with self._replica._syncing():
            wait("frame_lock_next", self._handle, milliseconds(timeout))

    def swap(self, *, timeout: float | None = None) -> Round | None:
        """Waits until all have drawn the frame. Returns None for one that the others have left behind."""
        show, released = c_bool(), _structs.Round()
        wait("frame_lock_swap", self._handle, milliseconds(timeout), byref(show), byref(released))
        return _round(released) if show else None
