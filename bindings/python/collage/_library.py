"""Loads the C library, and calls it. ctypes releases the interpreter's lock for each call."""

import ctypes
import math
import operator
import os
import re
import threading
from collections.abc import Iterable
from concurrent import futures
from pathlib import Path

from ._errors import BY_STATUS, Error, InvalidError
from ._structs import Handle

_INT_MAX = 2**31 - 1


def _load() -> ctypes.CDLL:
    path = os.environ.get("COLLAGE_LIBRARY") or str(Path(__file__).with_name("libcollage.so"))
    try:
        library = ctypes.CDLL(path)
        library.collage_message.restype = ctypes.c_char_p
    except (OSError, AttributeError) as cause:
        raise ImportError(f"collage can't load its library: {cause}; install the wheel, or set COLLAGE_LIBRARY") from None
    return library


_library = _load()
_workers = futures.ThreadPoolExecutor(thread_name_prefix="collage")
_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


os.register_at_fork(after_in_child=_note_fork)


def call(name: str, *args: object) -> None:
    """Calls collage_NAME. An int is passed as C's int, so other numbers need their ctypes."""
    if _forked:  # Go's threads are gone, and the call would hang
        raise Error("collage can't be used after a fork; start processes with multiprocessing's spawn method")
    if status := getattr(_library, "collage_" + name)(*args):
        message = _library.collage_message().decode(errors="replace")
        message = re.sub(r"(?<= )-co-([a-z-]+)", lambda flag: flag[1].replace("-", "_"), message)
        raise BY_STATUS.get(status, Error)(message)


def close(kind: str, handle: Handle) -> None:
    """Closes a handle, if it is open."""
    if handle.id and not _forked:
        getattr(_library, f"collage_{kind}_close")(handle)


def wait(name: str, *args: object) -> None:
    """Calls a function that may wait.

    Python runs signal handlers on the main thread, between its instructions. So that thread leaves the call to
    another, and interrupts it if a handler raises.
    """
    if threading.current_thread() is not threading.main_thread():
        return call(name, *args)
    interrupt = Handle()
    call("interrupt_new", ctypes.byref(interrupt))

    def attached() -> None:
        call("interrupt_attach", interrupt)
        call(name, *args)

    running = []
    try:
        try:
            running.append(_workers.submit(attached))
        except RuntimeError:  # the interpreter is exiting, and starts no more threads
            return call(name, *args)
        running[0].result()
    finally:
        close("interrupt", interrupt)
        if running and not running[0].done():
            futures.wait(running)


def milliseconds(seconds: float | None) -> int:
    if seconds is None or seconds * 1000 > _INT_MAX:
        return -1
    if not seconds >= 0:
        raise InvalidError(f"{seconds} is no time in seconds; None waits without a limit")
    return math.ceil(seconds * 1000)


def natural(number: int, what: str, most: int = _INT_MAX) -> int:
    """Checks a number that ctypes would cut short without a word."""
    if not 0 <= operator.index(number) <= most:
        raise InvalidError(f"the {what} {number} is not between 0 and {most}")
    return int(number)


def uint64(number: int, what: str) -> ctypes.c_uint64:
    return ctypes.c_uint64(natural(number, what, 2**64 - 1))


def text(string: str) -> bytes:
    if "\0" in string:
        raise InvalidError(f"{string!r} has a null character")
    return string.encode(errors="surrogateescape")


def optional_text(string: str | None) -> bytes | None:
    return None if string is None else text(string)


def texts(strings: Iterable[str]) -> "ctypes.Array[ctypes.c_char_p]":
    encoded = [*map(text, strings), None]
    return (ctypes.c_char_p * len(encoded))(*encoded)
