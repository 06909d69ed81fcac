"""A detector, a remedy, a model and a kind of term, each by one registration. As a program, it is despur with them."""

from dataclasses import dataclass

import numpy as np

from despur.core.find.ranking import rank_by_scores
from despur.core.find.registry import DETECTORS, DetectorEntry
from despur.core.models.registry import MODELS, ModelEntry
from despur.core.repair.remedies.registry import REMEDIES, RemedyEntry, RemedyOption
from despur.core.repair.remedies.repair import Repair
from despur.core.terms.registry import TERM_KINDS, TermEntry
from despur.core.terms.term import SpanTerm, single_tokens

_HERE = "tests.support.toys"
REGISTRATIONS = [
    (DETECTORS, "commonest", DetectorEntry(_HERE, "Is it in many rows?")),
    (
        REMEDIES,
        "dampen",
        RemedyEntry(_HERE, "Gives rows with a term less weight", options=(RemedyOption("damping", "their weight."),)),
    ),
    (MODELS, "tally", ModelEntry("tests.support.stub_model")),
    (TERM_KINDS, "initial", TermEntry(_HERE, "Initial", ("<initial:LETTER>",))),
]


def rank(given, query):
    return rank_by_scores(given.statistics, given.statistics.rows.astype(float), query)


def repair(given):
    return Repair(np.where(given.occurrences > 0, given.options.get("damping", 0.5), 1).astype(np.float32))


@dataclass(frozen=True)
class Initial(SpanTerm):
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
