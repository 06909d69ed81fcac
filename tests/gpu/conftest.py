"""The tests of `make gpu-check`. DESPUR_TEST_DEVICE names the card. With cpu, the card's code is rehearsed there."""

import os

import pytest

from despur.core.compute.resources import Resources


@pytest.fixture(scope="session")
def device():
    """A card that cannot be used fails every test, and skips none."""
    return Resources(os.environ.get("DESPUR_TEST_DEVICE", "cpu")).devices[0]
