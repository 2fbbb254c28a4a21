"""The node, which makes all else."""

from collections.abc import Callable, Iterable, Mapping
from ctypes import byref
from dataclasses import dataclass
from os import PathLike
from typing import Any

from . import _structs
from ._barriers import Barrier
from ._commands import Handler
from ._election import Election
from ._library import call, milliseconds, natural, optional_text, text, texts, uint64, wait
from ._objects import Master, Replica
from ._resource import Resource
from ._values import Value

Setting = str | bool | int | PathLike[str] | list[str] | tuple[str, ...] | Mapping[str, str] | None


@dataclass(frozen=True)
class Peer:
    """Another node, as this one sees it."""

    name: str
    id: str
    addr: str
    labels: Mapping[str, str]


def _spell(setting: Setting) -> str:
    if isinstance(setting, Mapping):
        return ",".join(f"{key}={label}" for key, label in setting.items())
    return ",".join(setting) if isinstance(setting, list | tuple) else str(setting)


def _flags(*chosen: bool) -> int:
    return sum(bool(on) << bit for bit, on in enumerate(chosen))


class Node(Resource):
    """A member of a cluster, set up from the CO_ variables and from settings, which override them.

    Each setting is a node's flag with underscores, such as join, listen, name, secret_file or peer_timeout="5s".
    There is also secret. Closing the node closes all that it has made.
    """

    _kind = "node"
    name: str
    id: str

    def __init__(self, *, timeout: float | None = None, **settings: Setting) -> None:
        super().__init__(None)
        spelled = texts(f"{name.replace('_', '-')}={_spell(to)}" for name, to in settings.items() if to is not None)
        with self._opening() as handle:
            wait("node_start", spelled, milliseconds(timeout), handle)
            self.name, self.id = self._describe(b"Name"), self._describe(b"ID")

    def _describe(self, path: bytes) -> Any:
        description = Value()
        call("node_describe", self._handle, description.handle)
        return description.read(path, copy=True)

    @property
    def addr(self) -> str:
        """The address for others to join."""
        return str(self._describe(b"Addr"))

    @property
    def peers(self) -> list[Peer]:
        return [Peer(p["Name"], p["ID"], p["Addr"], p["Labels"] or {}) for p in self._describe(b"Peers")]

    def register(self, name: str | None, value: object, *, keep: int = 0, epoch: int = 0) -> Master:
        """Makes a value an object at version 1. Keep is how many versions before the newest stay mappable."""
        master = Master(self, Value.of(value), value)
        options = _structs.MasterOptions(natural(keep, "keep"), uint64(epoch, "epoch"))
        with master._opening() as handle:
            call("register", self._handle, optional_text(name), master._shared.handle, byref(options), handle)
        return master

    def fetch(self, reference: str, *, timeout: float | None = None) -> Any:
        """Returns an object's value, once. A reference is "camera", "camera@12", or "#" and an id."""
        value = Value()
        wait("fetch", self._handle, text(reference), value.handle, milliseconds(timeout), None)
        return value.read(copy=True)

    def map(
        self,
        reference: str,
        *,
        follow: bool = False,
        standby: bool = False,
        writable: bool = False,
        track_changes: bool = False,
        latest: bool = False,
        timeout: float | None = None,
    ) -> Replica:
        """Waits for an object, and returns a replica of it."""
        replica, flags = Replica(self, writable), _flags(follow, standby, writable, track_changes, latest)
        with replica._opening() as handle:
            wait("map", self._handle, text(reference), replica._shared.handle, flags, milliseconds(timeout), handle)
        return replica

    def new_barrier(self, name: str | None, height: int, *, grace: float = 0, start_within: float = 0, epoch: int = 0) -> Barrier:
        """Makes a barrier for so many participants. With a grace, it drops a member that is later than that."""
        barrier = Barrier(self)
        options = _structs.BarrierOptions(milliseconds(grace), milliseconds(start_within), uint64(epoch, "epoch"))
        with barrier._opening() as handle:
            call("barrier_new", self._handle, optional_text(name), natural(height, "height"), byref(options), handle)
        return barrier

    def map_barrier(
        self, reference: str, *, follow: bool = False, standby: bool = False, timeout: float | None = None
    ) -> Barrier:
        """Waits for a barrier, and returns a participant of it."""
        barrier = Barrier(self)
        with barrier._opening() as handle:
            wait("barrier_map", self._handle, text(reference), _flags(follow, standby), milliseconds(timeout), handle)
        return barrier

    def join_election(self, name: str, voters: Iterable[str]) -> Election:
        """Takes part as one of the voters, which are node names. Each voter gives the same list."""
        election = Election(self)
        with election._opening() as handle:
            call("election_join", self._handle, text(name), texts(voters), handle)
        return election

    def call(self, peer: str, command: str, request: object = None, *, timeout: float | None = None) -> Any:
        """Runs a command and returns its result. A peer is the name of a linked node, or the id of any."""
        both = Value.of(request)
        wait("call", self._handle, text(peer), text(command), both.handle, both.handle, milliseconds(timeout))
        return both.read(copy=True)

    def send(self, peer: str | None, command: str, request: object = None, *, timeout: float | None = None) -> None:
        """Queues a command for a peer, or with None for all."""
        value = Value.of(request)
        wait("send", self._handle, optional_text(peer), text(command), value.handle, milliseconds(timeout))

    def handle(self, command: str, function: Callable[[Any], object]) -> Handler:
        """Answers a command with what the function returns or raises, on another thread."""
        return Handler(self, "handle", command, function)
