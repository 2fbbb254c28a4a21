import pytest

import collage


@pytest.fixture
def app():
    with collage.Node(name="app", labels={"row": "1"}) as node:
        yield node


@pytest.fixture
def tile(app):
    with collage.Node(join=[app.addr], timeout=30) as node:
        yield node
