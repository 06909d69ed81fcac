"""What the module behind a registered detector offers."""

from importlib import import_module
from typing import Protocol, cast

from despur.core.errors import require_choice

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .profile import Profile
from .registry import DETECTORS


class Detector(Protocol):
    def rank(self, given: DetectorInput, query: Query) -> Ranking: ...

    def profile(self, given: DetectorInput, query: Query) -> Profile:
        """Only for an outlier filter."""


def detector(name: str) -> Detector:
    return cast(Detector, import_module(DETECTORS[require_choice(name, DETECTORS, "method")].module, __package__))
