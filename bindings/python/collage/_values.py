"""Converts between the library's values and Python's."""

import ctypes
import uuid
import weakref
from collections.abc import Mapping
from ctypes import POINTER, byref, c_bool, c_double, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _structs
from ._errors import InvalidError, MismatchError, NotFoundError
from ._layouts import dtype_of, layout_of, quote
from ._library import call, close
from ._structs import Handle

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass
class Typed:
    """A value behind a Go interface, with the name that object.RegisterType has given its type."""

    name: str
    value: Any


@dataclass(frozen=True)
class Key:
    """A map's key that is neither a string nor an integer, as it is printed. Python can't add one."""

    text: str


@dataclass(frozen=True)
class Opaque:
    """What Python has no type for. It stays as it is when the value around it is committed."""


class _Kind(IntEnum):
    NULL, BOOL, INT, UINT, FLOAT, STRING, TIME, LIST, MAP, ARRAY, OTHER = range(11)


_SCALARS: dict[int, tuple[str, Any]] = {
    _Kind.BOOL: ("get_bool", c_bool),
    _Kind.INT: ("get_int", c_int64),
    _Kind.UINT: ("get_uint", c_uint64),
    _Kind.FLOAT: ("get_float", c_double),
}


class _Pinned:
    """The base of an array in the library's memory, which stays for as long as this does."""

    def __init__(self, pin: Handle, address: int, size: int) -> None:
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (size,), "data": (address, True)}
        weakref.finalize(self, close, "pin", pin).atexit = False  # type: ignore[misc]


def _join(path: bytes, step: bytes) -> bytes:
    return path + b"." + step if path else step


def _string(address: int | None, length: int) -> str:
    return ctypes.string_at(address or 0, length).decode(errors="surrogateescape")


class Value:
    """A collage_value, for as long as this lives."""

    def __init__(self) -> None:
        self.handle = Handle()
        call("value_new", byref(self.handle))
        weakref.finalize(self, close, "value", self.handle).atexit = False  # type: ignore[misc]

    @classmethod
    def of(cls, x: object) -> "Value":
        value = cls()
        value.write(x)
        return value

    def read(self, path: bytes = b"", *, copy: bool) -> Any:
        """Without copy, arrays are read-only views. There is no recursion, as a graph may be a long chain."""
        unfilled: list[tuple[bytes, Any]] = []
        pointees: dict[int, Any] = {}

        def part(at: bytes) -> Any:
            info = self._info(at)
            if info.pointee in pointees:
                x = pointees[info.pointee]
            elif info.kind in (_Kind.LIST, _Kind.MAP):
                x = {} if info.kind == _Kind.MAP else [None] * info.length
                unfilled.append((at if info.pointee < 0 else b"#%d" % info.pointee, x))
            else:
                x = self._leaf(at, info.kind, copy)
            if info.pointee >= 0:
                pointees[info.pointee] = x
            return Typed(info.type.decode(errors="surrogateescape"), x) if info.type else x

        whole = part(path)
        while unfilled:
            at, container = unfilled.pop()
            steps = self._keys(at) if isinstance(container, dict) else {i: b"%d" % i for i in range(len(container))}
            for key, step in steps.items():
                container[key] = part(_join(at, step))
        return whole

    def _info(self, path: bytes) -> _structs.Info:
        info = _structs.Info()
        call("get_info", self.handle, path, byref(info))
        return info

    def _keys(self, path: bytes) -> dict[Any, bytes]:
        keys, count, steps = POINTER(_structs.Key)(), c_size_t(), {}
        call("get_keys", self.handle, path, byref(keys), byref(count))
        for key in keys[: count.value]:
            text = _string(key.text, key.length)
            steps[text if key.kind == _Kind.STRING else int(text) if key.kind in (_Kind.INT, _Kind.UINT) else Key(text)] = (
                key.step
            )
        return steps

    def _leaf(self, path: bytes, kind: int, copy: bool = False) -> Any:
        if kind in _SCALARS:
            function, number = _SCALARS[kind][0], _SCALARS[kind][1]()
            call(function, self.handle, path, byref(number))
            return number.value
        if kind == _Kind.STRING:
            text, length = c_void_p(), c_size_t()
            call("get_string", self.handle, path, byref(text), byref(length))
            return _string(text.value, length.value)
        if kind == _Kind.TIME:
            seconds, nanoseconds = c_int64(), c_int32()
            call("get_time", self.handle, path, byref(seconds), byref(nanoseconds))
            try:
                return EPOCH + timedelta(seconds=seconds.value, microseconds=nanoseconds.value // 1000)
            except OverflowError:
                return Opaque()
        if kind == _Kind.ARRAY:
            return self._array(path).copy() if copy else self._array(path)
        return None if kind == _Kind.NULL else Opaque()

    def _array(self, path: bytes) -> NDArray[Any]:
        array, pin = _structs.Array(), Handle()
        call("pin_array", self.handle, path, byref(array), byref(pin))
        pinned, dtype = _Pinned(pin, array.data, array.count * array.stride), dtype_of(array.layout.decode())
        return np.frombuffer(np.asarray(pinned).data if array.count else b"", dtype)

    def write(self, x: object, path: bytes = b"") -> None:
        """Writes over what is there, so that what Python can't tell apart stays as it is and makes no change."""
        name, x = (x.name, x.value) if isinstance(x, Typed) else ("", x)
        try:
            old = self._info(path)
            kind, old_name = old.kind, old.type
        except NotFoundError:
            kind, old_name = _Kind.NULL, b""
        if isinstance(x, Mapping):
            self._write_map(x, path, kind)
        elif isinstance(x, list | tuple):
            if kind == _Kind.ARRAY:
                call("set_map", self.handle, path)  # or set_length would resize the array
            call("set_length", self.handle, path, c_size_t(len(x)))
            for i, item in enumerate(x):
                self.write(item, _join(path, b"%d" % i))
        elif not (kind in (_Kind.TIME, _Kind.OTHER) and isinstance(x, datetime | Opaque) and x == self._leaf(path, kind)):
            try:
                self._write_leaf(x, path)
            except (TypeError, OverflowError) as cause:
                raise MismatchError(f"{path.decode() or 'the value'}: {cause}") from None
        if name or old_name:
            call("set_type", self.handle, path, name.encode())

    def _write_map(self, x: Mapping[Any, Any], path: bytes, kind: int) -> None:
        if kind != _Kind.MAP:
            call("set_map", self.handle, path)
        steps = self._keys(path)
        for key in steps.keys() - x.keys():
            call("remove", self.handle, _join(path, steps.pop(key)))
        for key, item in x.items():
            if key in steps:
                step = steps[key]
            elif isinstance(key, str):
                step = quote(key).encode()
            elif isinstance(key, int | np.integer) and -(2**63) <= int(key) < 2**64 and str(int(key)) not in x:
                step = b"%d" % int(key)
            else:
                raise InvalidError(f"the new key {key!r} is no string, and no 64-bit integer that differs from the strings")
            self.write(item, _join(path, step))

    def _write_leaf(self, x: object, path: bytes) -> None:
        if isinstance(x, np.generic) or isinstance(x, np.ndarray) and x.ndim == 0:
            x = x.item()
        if isinstance(x, uuid.UUID):
            x = x.bytes
        if isinstance(x, bytes | bytearray):
            x = np.frombuffer(x, np.uint8)
        if x is None:
            call("set_null", self.handle, path)
        elif isinstance(x, bool):
            call("set_bool", self.handle, path, c_bool(x))
        elif isinstance(x, int):
            if not -(2**63) <= x < 2**64:
                raise OverflowError(f"{x} does not fit 64 bits")
            call("set_int" if x < 0 else "set_uint", self.handle, path, c_int64(x) if x < 0 else c_uint64(x))
        elif isinstance(x, float):
            call("set_float", self.handle, path, c_double(x))
        elif isinstance(x, str):
            encoded = x.encode(errors="surrogateescape")
            call("set_string", self.handle, path, encoded, c_size_t(len(encoded)))
        elif isinstance(x, datetime):
            seconds, rest = divmod(x.astimezone(UTC) - EPOCH, timedelta(seconds=1))
            call("set_time", self.handle, path, c_int64(seconds), c_int32(rest.microseconds * 1000))
        elif isinstance(x, np.ndarray):
            layout = layout_of(x.dtype, x.shape[1:])
            dtype = dtype_of(layout)
            packed = np.ascontiguousarray(x, dtype.base)
            array = _structs.Array(packed.ctypes.data, len(packed), dtype.itemsize, layout.encode())
            call("set_array", self.handle, path, byref(array))
        else:
            raise TypeError(f"a value of type {type(x).__name__} can't be sent")


def refresh(old: Any, new: Any) -> Any:
    """Returns new, in the dicts, lists and arrays of old where they fit, as the program may hold those."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - new.keys():
            del old[key]
        old.update({key: refresh(old.get(key), item) for key, item in new.items()})
    elif isinstance(old, list) and isinstance(new, list):
        old[:] = [refresh(old[i] if i < len(old) else None, item) for i, item in enumerate(new)]
    elif isinstance(old, Typed) and isinstance(new, Typed):
        old.name, old.value = new.name, refresh(old.value, new.value)
    elif (
        isinstance(old, np.ndarray)
        and isinstance(new, np.ndarray)
        and old.flags.writeable
        and (old.shape, layout_of(old.dtype)) == (new.shape, layout_of(new.dtype))
    ):
        old[...] = new
    else:
        return new
    return old
