import pytest


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("despur.core.models.served.calls._FIRST_WAIT", 0)
