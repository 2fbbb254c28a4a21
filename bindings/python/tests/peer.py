"""A master or a replica of the object "shared", as bindings/c/tests/peer.c describes."""

import random
import struct
import sys
import threading
from datetime import UTC, datetime, timedelta

import numpy as np

import collage

rng = random.Random(1)
KEYS = ["a", "b", "c", "d.e", "", 7, -2, "8", "é", '"']
DTYPES = [np.dtype("u1"), np.dtype("i8"), np.dtype(("u2", 3)), np.dtype([("A", "i4", 2), ("B", "u1")])]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def dump(x, label="$"):
    name, x = (x.name, x.value) if isinstance(x, collage.Typed) else ("", x)
    line = f"\n{label} <{name}> "
    match x:
        case None:
            return line + "null"
        case bool():
            return line + f"bool {x:d}"
        case int():
            return line + f"int {x}"
        case float():
            return line + "float " + struct.pack("<d", x).hex()
        case str():
            return line + "string " + x.encode(errors="surrogateescape").hex()
        case datetime():
            return line + f"time {(x - EPOCH) // timedelta(seconds=1)} {x.microsecond}"
        case np.ndarray():
            return line + f"array {len(x)} {x.tobytes().hex()}"
        case list():
            return line + "list" + "".join(dump(item, f"{label}.{i}") for i, item in enumerate(x))
    step = {key: key.text if isinstance(key, collage.Key) else "'" * isinstance(key, str) + str(key) for key in x}
    return line + "map" + "".join(dump(x[key], f"{label}.{step[key]}") for key in x)


def fresh():
    dtype = rng.choice(DTYPES)
    array = np.frombuffer(rng.randbytes(rng.randrange(300) * dtype.itemsize), dtype).copy()
    text = rng.randbytes(rng.randrange(9)).decode(errors="surrogateescape")
    when = EPOCH + timedelta(microseconds=rng.randrange(-(2**50), 2**50))
    numbers = [rng.random() < 0.5, -rng.getrandbits(63), rng.getrandbits(64), rng.random()]
    return rng.choice([None, *numbers, text, when, array, array, [], [1, None], {}, {}, collage.Typed("shape", {"a": 1})])


def edit(container):
    key = rng.choice(KEYS) if isinstance(container, dict) else rng.randrange(len(container) + 1)
    if key == len(container) and isinstance(container, list):
        return container.append(fresh())
    exists = isinstance(container, list) or key in container
    x = container[key] if exists and rng.randrange(6) else None
    x = x.value if isinstance(x, collage.Typed) else x
    if isinstance(x, dict | list):
        edit(x)
    elif isinstance(x, np.ndarray) and len(x):
        x.reshape(-1).view("u1")[rng.randrange(x.nbytes)] ^= 1
    elif exists and not rng.randrange(3):
        del container[key]
    else:
        container[key] = fresh()


def step(version):
    if not version:
        return done.set()
    if isinstance(shared, collage.Master):
        for _ in range(12):
            edit(shared.value)
        return {"Version": shared.commit(), "Lines": dump(shared.value)}
    return {"Version": shared.sync(version), "Lines": dump(shared.value)}


done = threading.Event()
with collage.Node() as node:
    shared = node.register("shared", {}) if sys.argv[1] == "master" else node.map("shared")
    node.handle("step", step)
    print("ready", flush=True)
    done.wait(120)
