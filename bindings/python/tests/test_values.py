import gc
import math
import os
import uuid
from datetime import UTC, datetime

import numpy as np
import pytest

import collage

VERTEX = np.dtype([("Position", "f4", 3), ("odd. näme", [("On", "?"), ("N", "i2")])])


def test_values_arrive_as_they_were_sent(app, tile):
    value = {
        "numbers": [0, -(2**63), 2**64 - 1, 0.1, math.inf, True, None],
        "text": ["", "a\0b", "é\udcff"],
        'a.b"\\': {1: "one", "2": "two", "": "empty", "#0": "no pointee"},
        "when": datetime(1, 1, 1, tzinfo=UTC),
        "typed": collage.Typed("phong", {"Shine": 2}),
    }
    app.register("value", value)
    assert tile.fetch("value") == value


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24, dtype=">i4").reshape(2, 3, 4),
        np.arange(24.0).reshape(4, 6).T[::2],
        np.array([True, False]),
        np.zeros((0, 3), "u2"),
        np.array([([1, 2, 3], (True, -4))], VERTEX),
        np.array([(1, 2.5)], np.dtype([("A", "u1"), ("B", "f8")], align=True)),
    ],
)
def test_arrays_keep_their_shape_and_numbers(app, tile, array):
    app.register("array", array)
    got = tile.map("array").value
    assert got.shape == array.shape and got.dtype.names == array.dtype.names and np.array_equal(got, array)


def test_bytes_and_ids_are_arrays(app, tile):
    id = uuid.uuid4()
    app.register("value", [b"abc", id, np.float32(0.5), (1,)])
    text, got, half, one = tile.fetch("value")
    assert (bytes(text), bytes(got), half, one) == (b"abc", id.bytes, 0.5, [1])


def test_an_array_is_the_librarys_memory_and_outlives_its_replica(app, tile):
    master = app.register("mesh", {"Points": np.zeros(1 << 20, "f4")})
    replica = tile.map("mesh", track_changes=True)
    points = replica.value["Points"]
    with pytest.raises(ValueError, match="read-only"):
        points[0] = 1
    master.value["Points"][1000:1010] = 7
    replica.sync(master.commit())
    assert points[1005] == 7 and np.shares_memory(points, replica.get("Points"))
    assert replica.changes() == [collage.Change("modified", "Points", (range(1000, 1010),))]

    replica.close()
    del replica
    gc.collect()
    for _ in range(40):  # garbage, so that Go collects and uses memory again
        master.value["Points"] = np.ones(1 << 20, "f4")
        master.commit()
        tile.fetch("mesh")
    assert points.sum() == 70


def cycle():
    x = []
    x.append(x)
    return x


@pytest.mark.parametrize(
    "bad, error, words",
    [
        ({1, 2}, TypeError, '"Bad": a value of type set'),
        (2**64, TypeError, "does not fit 64 bits"),
        (np.array(["a"]), TypeError, "an array of <U1"),
        (np.zeros((2, 0)), ValueError, "is empty"),
        ({(1, 2): 3}, ValueError, r"key \(1, 2\)"),
        ({"7": 1, 7: 2}, ValueError, "key 7"),
        (cycle(), ValueError, "128 deep"),
    ],
)
def test_what_cannot_be_sent_makes_no_version(app, tile, bad, error, words):
    master = app.register("value", {"N": 1})
    master.value.update(N=2, Bad=bad)
    with pytest.raises(error, match=words) as raised:
        master.commit()
    assert isinstance(raised.value, collage.Error) and tile.fetch("value") == {"N": 1}
    del master.value["Bad"]
    assert master.commit() == 2 and tile.fetch("value") == {"N": 2}


@pytest.fixture
def go():
    if "GO_NODE" not in os.environ:
        pytest.skip("needs the Go node of test/bindings")
    with collage.Node(join=os.environ["GO_NODE"], timeout=30) as node:
        yield node


def test_a_graph_has_its_identities(go):
    root = go.map("graph").value
    left, right = root["Children"]
    assert left["Parent"] is root and left["Mesh"] is right["Mesh"] and left["Material"].name == "phong"
    assert left["Mesh"]["Vertices"]["Position"][1, 0] == 4
    link, length = go.fetch("chain"), 0
    while link:
        link, length = link["Parent"], length + 1
    assert length == 3000


def test_a_writable_replica_offers_only_what_it_has_changed(go):
    replica = go.map("typed", writable=True)
    replica.value["Count"] = 41
    replica.commit()
    assert go.call("go", "take") == ["Count"]
