"""A detector, remedy, model and feature, each by one registration. `python -m tests.toys` is despur with them."""

from dataclasses import dataclass

import numpy as np

from despur.core.detect.ranking import ranked
from despur.core.detect.registry import DETECTORS, DetectorEntry
from despur.core.features.feature import SpanFeature, single_tokens
from despur.core.features.registry import FEATURES, FeatureEntry
from despur.core.models.registry import MODELS, ModelEntry
from despur.core.remedy.registry import REMEDIES, RemedyEntry, RemedyOption
from despur.core.remedy.repair import Repair

_HERE = "tests.toys"
REGISTRATIONS = [
    (DETECTORS, "commonest", DetectorEntry(_HERE, "Is it in many rows?")),
    (
        REMEDIES,
        "dampen",
        RemedyEntry(_HERE, "Gives rows with a term less weight", options=(RemedyOption("damping", "their weight."),)),
    ),
    (MODELS, "tally", ModelEntry("tests.stub_model")),
    (FEATURES, "initial", FeatureEntry(_HERE, "Initial", ("<initial:LETTER>",))),
]


def rank(given, query):
    return ranked(given.statistics, given.statistics.rows.astype(float), query)


def repair(given):
    return Repair(np.where(given.occurrences > 0, given.options.get("damping", 0.5), 1).astype(np.float32))


@dataclass(frozen=True)
class Initial(SpanFeature):
    letter: str

    @classmethod
    def parse(cls, speller, field, body):
        return cls(speller, field, body[9]) if body.startswith("<initial:") else None

    @property
    def body(self):
        return f"<initial:{self.letter}>"

    @property
    def invented(self):
        return self.letter * 3

    def spans(self, rows):
        return single_tokens(
            rows.tokens, np.array([word[0] == self.letter for word in rows.tokens.vocabulary.words], bool)
        )


if __name__ in ("__main__", "__mp_main__"):
    for registry, name, entry in REGISTRATIONS:
        registry[name] = entry
if __name__ == "__main__":
    from despur.cli import main

    main()
