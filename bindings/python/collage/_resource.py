"""What has a handle, and is closed with what it was made from."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref
from typing import ClassVar, Self

from ._library import call, close
from ._structs import Handle, State


class Resource:
    _kind: ClassVar[str]

    def __init__(self, parent: "Resource | None") -> None:
        self._handle = Handle()
        self._siblings = _roots if parent is None else parent._children
        self._children: set[Resource] = set()

    @contextmanager
    def _opening(self) -> Iterator[object]:
        """Gives the place for the handle. Ctrl-C may come when the call has succeeded."""
        try:
            yield byref(self._handle)
        except BaseException:
            self.close()
            raise
        self._siblings.add(self)

    def close(self) -> None:
        """Closes it and all that was made from it, and ends their waits. It can be repeated."""
        close(self._kind, self._handle)
        self._siblings.discard(self)
        for child in list(self._children):
            child.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Versioned(Resource):
    def _state(self) -> State:
        state = State()
        call(self._kind + "_state", self._handle, byref(state))
        return state

    @property
    def id(self) -> str:
        return str(self._state().id.text.decode())

    @property
    def version(self) -> int:
        return int(self._state().version)

    @property
    def epoch(self) -> int:
        return int(self._state().epoch)


class Follower(Versioned):
    @property
    def has_master(self) -> bool:
        """False once the master is gone, until one that was mapped with follow has found the next."""
        return bool(self._state().has_master)


_roots: set[Resource] = set()


@atexit.register
def _say_goodbye() -> None:
    for node in list(_roots):
        node.close()
