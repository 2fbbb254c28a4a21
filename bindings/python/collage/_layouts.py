"""Converts between the layouts of collage.h and NumPy's types."""

import ast
import functools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\[\d+\]|\w+|[{},]')
_NUMBERS = {"bool": np.dtype("?")} | {
    f"{kind}{8 * size}": np.dtype(f"<{kind}{size}") for kind in "iuf" for size in (1, 2, 4, 8) if kind != "f" or size >= 4
}
_NAMES: dict[np.dtype[Any], str] = {dtype: name for name, dtype in _NUMBERS.items()}


def quote(name: str) -> str:
    """Spells a name for a path or a layout, whatever it holds."""
    encoded = name.encode(errors="surrogateescape")
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\x{c:02x}" for c in encoded) + '"'


@functools.lru_cache
def dtype_of(layout: str) -> np.dtype[Any]:
    return _parse(iter(_TOKEN.findall(layout)))


def _parse(tokens: Iterator[str]) -> np.dtype[Any]:
    token, shape = next(tokens), []
    while token.startswith("["):
        shape.append(int(token[1:-1]))
        token = next(tokens)
    fields = []
    while token in ("{", ","):
        name = next(tokens)
        fields.append((ast.literal_eval(name) if name.startswith('"') else name, _parse(tokens)))
        token = next(tokens)
    base = np.dtype(fields) if fields else _NUMBERS[token]
    return np.dtype((base, tuple(shape))) if shape else base


def layout_of(dtype: np.dtype[Any], shape: tuple[int, ...] = ()) -> str:
    """Describes an element without its padding and its byte order."""
    counts = "".join(f"[{n}]" for n in shape)
    if dtype.subdtype:
        return counts + layout_of(*dtype.subdtype)
    if dtype.names:
        return counts + "{" + ", ".join(f"{quote(name)} {layout_of(dtype[name])}" for name in dtype.names) + "}"
    if dtype.kind not in "biuf" or dtype.newbyteorder("<") not in _NAMES:
        raise TypeError(f"an array of {dtype} can't be sent: it needs integers, float32, float64, bools or structs of them")
    return counts + _NAMES[dtype.newbyteorder("<")]
