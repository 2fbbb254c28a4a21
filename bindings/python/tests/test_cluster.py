import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import collage


def test_settings(app, monkeypatch):
    monkeypatch.setenv("CO_NAME", "from the environment")
    with collage.Node(join=app.addr, no_shared_memory=True, peer_timeout="10s", secret=None) as node:
        assert node.name == "from the environment"
        assert node.peers == [collage.Peer("app", app.id, app.addr, {"row": "1"})]
    with pytest.raises(ValueError, match='no setting "jion"'):
        collage.Node(jion="x")
    with pytest.raises(collage.Error, match="from secret_file or CO_SECRET, or insecure on"):
        collage.Node(listen="0.0.0.0:0")
    with pytest.raises(TimeoutError, match="nobody"):
        collage.Node(join="pipe://nobody", timeout=0.02)


def test_errors(app, tile):
    master = app.register("camera", {"Zoom": 1})
    with pytest.raises(collage.ExistsError):
        app.register("camera", 1)
    replica = tile.map("camera")
    for bad in (lambda: replica.sync(-1), lambda: replica.sync(timeout=-1), lambda: tile.map("a\0b")):
        with pytest.raises(collage.InvalidError):
            bad()
    with pytest.raises(LookupError, match='no "Zom"'):
        replica.get("Zom")
    with pytest.raises(TimeoutError):
        replica.sync(timeout=0)
    master.close()
    with pytest.raises(collage.MasterGoneError):
        replica.sync()
    tile.close()
    with pytest.raises(collage.ClosedError):
        replica.sync()
    assert replica.value == {"Zoom": 1}


def test_a_master_takes_offers_into_what_the_program_holds(app, tile):
    lights, points = [1, 2], np.zeros(3)
    settings = {"Lights": lights, "Points": points, "Old": 1, "Mine": 1}
    master = app.register("settings", settings)
    replica = tile.map("settings", writable=True)
    replica.value["Lights"].append(3)
    replica.value["Points"][1] = 5
    del replica.value["Old"]
    with pytest.raises(TimeoutError):
        replica.sync(timeout=0)
    replica.commit()
    settings["Mine"] = 2
    assert master.sync(collage.NEXT) == 1
    assert master.value is settings and (lights, list(points), settings["Mine"]) == ([1, 2, 3], [0, 5, 0], 2)
    assert "Old" not in settings and replica.sync(master.commit()) == 2 and replica.value["Mine"] == 2


def test_a_locked_frame_goes_on_with_the_standby(app, tile):
    master, swap = app.register("frame", {"N": 1}), app.new_barrier("swap", 2)
    standby, spare = tile.map("frame", standby=True), tile.map_barrier("swap", standby=True)

    def draw():
        frame, shown = tile.map("frame", follow=True), []
        frames = collage.FrameLock(tile.map_barrier("swap", follow=True), frame)
        while len(shown) < 2:
            frames.next(timeout=30)
            if frames.swap(timeout=30):
                shown.append(frame.value["N"])
        return shown

    with ThreadPoolExecutor() as pool:
        shown = pool.submit(draw)
        assert swap.show(master, timeout=30).entered == 2
        epoch = app.join_election("wall", ["app"]).lead(timeout=30)
        spare.promote(epoch)
        successor = standby.promote(epoch)
        successor.value["N"] += 1
        successor.commit()
        spare.show(successor, timeout=30)
        assert shown.result() == [1, 2] and successor.epoch == epoch
    before = spare.version
    spare.set_height(1)
    assert spare.sync(collage.NEWEST) == spare.version > before
    assert spare.enter(timeout=30).entered == 1


def test_commands(app, tile):
    app.handle("divide", lambda pair: pair[0] / pair[1])
    assert tile.call("app", "divide", [1, 4]) == tile.call(app.id, "divide", [2, 8]) == 0.25
    with pytest.raises(collage.RemoteError, match="ZeroDivisionError"):
        tile.call("app", "divide", [1, 0])
    app.register("scene", None).handle("pick", lambda at: {"At": at})
    assert tile.map("scene").call("pick", 3) == {"At": 3}

    got, all_there = [], threading.Event()
    app.handle("note", lambda n: all_there.set() if n is None else got.append(n))
    for n in [*range(20), None]:
        tile.send(None, "note", n)
    assert all_there.wait(30) and got == list(range(20))


def test_ctrl_c_ends_a_wait_and_another_signal_does_not(app, tile):
    noticed, calls = threading.Event(), []

    def slow(number):  # runs in this process, so the caller has released the interpreter's lock
        calls.append(number)
        os.kill(os.getpid(), number)
        return noticed.wait(30)

    app.handle("slow", slow)
    with pytest.raises(KeyboardInterrupt):
        tile.call("app", "slow", int(signal.SIGINT))
    assert not noticed.is_set()
    noticed.set()
    assert tile.call("app", "slow", 0)
    noticed.clear()
    before = signal.signal(signal.SIGUSR1, lambda *_: noticed.set())
    try:
        assert tile.call("app", "slow", int(signal.SIGUSR1))
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert calls == [signal.SIGINT, 0, signal.SIGUSR1]


def test_closing_ends_another_threads_wait(app):
    barrier = app.new_barrier("swap", 2)
    with ThreadPoolExecutor() as pool:
        entered = pool.submit(barrier.enter)
        app.close()
        assert isinstance(entered.exception(30), collage.ClosedError)


def run(code, **environment):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True, timeout=60)


def test_a_fork_is_an_error_and_no_hang():
    done = run("import collage, os\nnode = collage.Node()\nos.wait() if os.fork() else node.register('x', 1)")
    assert done.returncode == 0 and "after a fork" in done.stderr


def test_another_library_can_be_named(tmp_path):
    assert "COLLAGE_LIBRARY" in run("import collage", COLLAGE_LIBRARY=str(tmp_path / "none.so")).stderr
    if library := os.environ.get("OTHER_LIBRARY"):
        done = run("import collage; collage.Node(); print(open('/proc/self/maps').read())", COLLAGE_LIBRARY=library)
        assert library in done.stdout and "collage/libcollage.so" not in done.stdout
