import gc

import pytest

from derive.writeup import checks


def pytest_collection_finish():
    """SymPy makes many small objects, and collecting them as often as Python would slows the whole suite."""
    gc.freeze()
    gc.set_threshold(200_000)


@pytest.fixture(autouse=True)
def no_line_goes_unread(monkeypatch):
    """A user's write-up is shown even so, but no write-up of the tests may hold a line that its check cannot read."""
    monkeypatch.setattr(checks, "pass_over", lambda line: pytest.fail(f"the check cannot read: {line}"))
