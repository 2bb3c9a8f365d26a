from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from store.places import location

from playhead.store.store import Store

__all__ = ["location"]


@pytest.fixture(autouse=True)
def epochs_from_one(monkeypatch):
    monkeypatch.setattr("playhead.store.ownership.first_epoch", lambda: 1)


@pytest.fixture
def connect(location):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(Store.open(location))


@pytest.fixture
def store(connect):
    return connect()


@pytest.fixture
def together(connect):
    """Calls each function on a thread, with a connection of its own, and gives their results."""

    def run(*functions):
        stores = [connect() for _ in functions]
        with ThreadPoolExecutor(len(functions)) as pool:
            return list(pool.map(lambda function, store: function(store), functions, stores))

    return run
