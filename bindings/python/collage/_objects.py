"""Masters and replicas."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_size_t, c_uint64, cast
from dataclasses import dataclass
from typing import Any, Final, Literal

from . import _structs
from ._commands import Handler
from ._errors import InvalidError
from ._library import call, milliseconds, text, uint64, wait
from ._resource import Follower, Resource, Versioned
from ._values import Value, refresh

HEAD: Final = 0
"""All that has arrived, without waiting."""
NEXT: Final = 2**64 - 1
"""One more version."""
NEWEST: Final = 2**64 - 2
"""Asks the master for its newest version."""

_UNREAD = object()
_KINDS: Final = ("added", "modified", "removed")


@dataclass(frozen=True)
class Change:
    """One thing that a sync did. Ranges are the elements of an array that were written; if None, all at path is new."""

    kind: Literal["added", "modified", "removed"]
    path: str
    ranges: tuple[range, ...] | None


class Master(Versioned):
    """The instance of an object that makes versions. Change its value, and commit."""

    _kind = "master"
    value: Any

    def __init__(self, node: Resource, shared: Value, value: object) -> None:
        super().__init__(node)
        self._shared, self.value = shared, value

    def commit(self, *, timeout: float | None = None) -> int:
        """Makes the value's present state the next version, unless it is unchanged, and returns the version."""
        version = c_uint64()
        self._shared.write(self.value)
        wait("master_commit", self._handle, milliseconds(timeout), byref(version))
        return version.value

    def sync(self, version: int = HEAD, *, timeout: float | None = None) -> int:
        """Takes writable replicas' offers into the value: all with HEAD, or one with NEXT. Returns how many."""
        taken = c_size_t(2**31)  # stays after a failure, which may come after some were taken
        self._shared.write(self.value)
        try:
            wait("master_sync", self._handle, uint64(version, "version"), milliseconds(timeout), byref(taken))
        finally:
            if taken.value:
                self.value = refresh(self.value, self._shared.read(copy=True))
        return taken.value

    def handle(self, command: str, function: Callable[[Any], object]) -> Handler:
        """Answers the replicas' calls of a command, on another thread."""
        return Handler(self, "master_handle", command, function)


class Replica(Follower):
    """A copy of an object, which moves on with each sync."""

    _kind = "replica"

    def __init__(self, node: Resource, writable: bool) -> None:
        super().__init__(node)
        self._node, self._writable, self._shared = node, writable, Value()
        self._value: Any = _UNREAD

    @property
    def value(self) -> Any:
        """The whole value, converted once for each version.

        Unless the replica is writable, its arrays are read-only views that a later sync may write to.
        """
        if self._value is _UNREAD:
            self._value = self._shared.read(copy=self._writable)
        return self._value

    @value.setter
    def value(self, value: object) -> None:
        if not self._writable:
            raise InvalidError("the replica was mapped without writable=True")
        self._value = value

    def get(self, path: str) -> Any:
        """Converts only a part, such as "Children.3.Mesh" or the path of a change."""
        return self._shared.read(text(path), copy=self._writable)

    @contextmanager
    def _syncing(self) -> Iterator[None]:
        before = self._state()
        try:
            yield
        finally:
            if self in self._siblings and bytes(self._state()) != bytes(before):
                self._value = _UNREAD

    def sync(self, version: int = NEXT, *, timeout: float | None = None) -> int:
        """Moves the value to a version, or to HEAD, NEXT or NEWEST, and returns the version that it then holds."""
        reached = c_uint64()
        with self._syncing():
            wait("replica_sync", self._handle, uint64(version, "version"), milliseconds(timeout), byref(reached))
        return reached.value

    def changes(self) -> list[Change]:
        """What the last map or sync did, removals first. It needs track_changes."""
        changes, count, found = POINTER(_structs.Change)(), c_size_t(), []
        call("replica_changes", self._handle, byref(changes), byref(count))
        for c in changes[: count.value]:
            ranges = tuple(range(r.start, r.stop) for r in cast(c.ranges, POINTER(_structs.Range))[: c.range_count])
            found.append(Change(_KINDS[c.kind - 1], c.path.decode(errors="surrogateescape"), ranges if c.ranges else None))
        return found

    def commit(self, *, timeout: float | None = None) -> None:
        """Offers the master what was changed in a writable replica's value."""
        if self._writable and self._value is not _UNREAD:
            self._shared.write(self._value)
        wait("replica_commit", self._handle, milliseconds(timeout))

    def call(self, command: str, request: object = None, *, timeout: float | None = None) -> Any:
        """Runs an object's command on its master, and returns the result."""
        both = Value.of(request)
        wait("replica_call", self._handle, text(command), both.handle, both.handle, milliseconds(timeout))
        return both.read(copy=True)

    def promote(self, epoch: int, *, timeout: float | None = None) -> Master:
        """Makes a standby the master, with an epoch above any that the name has had, and closes the replica."""
        master = Master(self._node, self._shared, None)
        with self._syncing(), master._opening() as handle:
            wait("replica_promote", self._handle, uint64(epoch, "epoch"), milliseconds(timeout), handle)
            master.value = self._shared.read(copy=True)
        self.close()
        return master
