"""The detectors by name. Each module has `rank`, and is imported when it is first needed."""

from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

from ..errors import require_choice
from .candidates import Query, Ranking
from .scene import Scene

DEFAULT = "default"


@dataclass(frozen=True)
class DetectorEntry:
    module: str
    asks: str
    needs_model: bool = False
    has_profile: bool = False
    """Whether it scores each word of the model's vocabulary and takes the outliers, as the thesis's filters do."""


DETECTORS = {
    DEFAULT: DetectorEntry("combined", "Is it likely to be a shortcut?"),
    "z": DetectorEntry("z", "Is it more than chance?"),
    "purity": DetectorEntry("purity", "Does it nearly settle the label?"),
    "residual": DetectorEntry("residual", "Does the label follow it where the rest of the row would not?"),
    "reliance": DetectorEntry("reliance", "Does inserting it change the model's predictions?", needs_model=True),
    "ncof": DetectorEntry("ncof", "Is it a larger share of one label's words?", has_profile=True),
    "tfidf": DetectorEntry("tfidf", "Does it stand out in just one label?", has_profile=True),
    "lrp": DetectorEntry("pooled", "Does it drive the model's mistakes?", needs_model=True, has_profile=True),
    "sa": DetectorEntry("pooled", "The same as lrp, by sensitivity.", needs_model=True, has_profile=True),
    "occlusion": DetectorEntry("pooled", "The same as lrp, by occlusion.", needs_model=True, has_profile=True),
}


class Detector(Protocol):
    def rank(self, scene: Scene, query: Query) -> Ranking: ...


def detector(name: str) -> Detector:
    entry = DETECTORS[require_choice(name, DETECTORS, "method")]
    return cast(Detector, import_module(f".{entry.module}", __name__))
