import pytest

from derive.writeup import checks


@pytest.fixture(autouse=True)
def no_line_goes_unread(monkeypatch):
    """A user's write-up is shown even so, but no write-up of the tests may hold a line that its check cannot read."""
    monkeypatch.setattr(checks, "pass_over", lambda line: pytest.fail(f"the check cannot read: {line}"))
