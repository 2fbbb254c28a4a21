"""Handles commands on a thread of Python's."""

import threading
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref
from typing import Any

from ._errors import ClosedError
from ._library import call, text
from ._resource import Resource
from ._structs import Handle
from ._values import Value


class Handler(Resource):
    """Runs a function for each request of a command, one at a time, until it is closed."""

    _kind = "handler"

    def __init__(self, parent: Resource, install: str, command: str, function: Callable[[Any], object]) -> None:
        super().__init__(parent)
        with self._opening() as handle:
            call(install, parent._handle, text(command), handle)
        threading.Thread(target=self._serve, args=(function,), name=f"collage {command}", daemon=True).start()

    def _serve(self, function: Callable[[Any], object]) -> None:
        argument, request = Value(), Handle()
        with suppress(ClosedError):
            while True:
                call("handler_next", self._handle, argument.handle, -1, None, byref(request))
                try:
                    result = Value.of(function(argument.read(copy=True)))
                    call("request_reply", request, result.handle)
                except BaseException as failure:  # also sys.exit, which would end only this thread
                    call("request_fail", request, f"{type(failure).__name__}: {failure}".encode(errors="replace"))
