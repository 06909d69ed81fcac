"""What the module behind a registered detector offers, and how it is loaded."""

from importlib import import_module
from typing import Protocol, cast

from despur.core.errors import require_choice

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .profile import Profile
from .registry import DETECTORS


class Detector(Protocol):
    """The functions of a detector's module."""

    def rank(self, inputs: DetectorInput, query: Query) -> Ranking:
        """Return the candidates, the best first."""

    def profile(self, inputs: DetectorInput, query: Query) -> Profile:
        """Score each word of the model's vocabulary. Only a detector whose entry `has_profile` offers this."""


def load_detector(name: str) -> Detector:
    """Import the module of a registered detector. An unknown name is the user's error."""
    entry = DETECTORS[require_choice(name, DETECTORS, "method")]
    return cast(Detector, import_module(entry.module, __package__))
