"""Chooses the application that leads."""

from ctypes import byref, c_uint64

from ._library import milliseconds, wait
from ._resource import Resource


class Election(Resource):
    """A voter's part in an election."""

    _kind = "election"

    def lead(self, *, timeout: float | None = None) -> int:
        """Waits until this node leads, and returns the epoch to promote or register with."""
        epoch = c_uint64()
        wait("election_lead", self._handle, milliseconds(timeout), byref(epoch))
        return epoch.value

    def resign(self, *, timeout: float | None = None) -> None:
        """Hands over to another voter that waits to lead."""
        wait("election_resign", self._handle, milliseconds(timeout))
