"""Measures each remedy of a fix for the rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array, RowNumbers, RowsByLabels
from ..corpus.corpus import Corpus
from ..gate.goals import RELIANCE, SWAY, Goal, Kind, Place
from ..gate.probes import Probe
from ..gate.reactions import Reactions, choosing_rows, is_erased, probe_rows, react
from ..gate.records import Check
from ..gate.reliance import Reliances
from ..gate.rule import Contender
from ..metrics.bootstrap import Draws, Resampler
from ..metrics.figures import Figures
from ..metrics.records import TEST_ROWS
from ..metrics.scored_sets import ScoredSet
from ..models.heads import Head
from ..models.model import Model
from ..patch.counterfactuals import Counterfactuals
from ..patch.lessons import some_records
from ..patch.patching import VALIDATION_ROWS, free_rows
from ..patch.proof import VALIDATION, Logits, Proof
from ..patch.taught import Taught
from .remedies import Remedy

_TEST_ROWS, _SWAYED_ROWS = 2_000, 200
Probes = Callable[[], tuple[Sequence[Probe], Sequence[Probe]]]
"""Gives those of the spurious terms, and those of neutral words."""


@dataclass(frozen=True, eq=False)
class Measured:
    remedy: Remedy
    head: Head
    """With the threshold that serves the goal."""
    held_out: RowsByLabels
    """The probabilities of the taught rows, each from a patch and a threshold that had not seen it."""
    shipped: RowsByLabels
    """The same from the model that would be saved."""
    contender: Contender


class Measures:
    def __init__(
        self, corpus: Corpus, taught: Taught, original: Remedy, head: Head, edits: Counterfactuals, probes: Probes
    ) -> None:
        self._corpus, self._taught, self._original, self._head = corpus, taught, original, head
        self._edits, self._probes = edits, probes
        self.validation, self.test = held_out_rows(original.model(), corpus, taught)
        self._before = self._on_corpus(original)

    def compare_costs_with(self, control: Model) -> None:
        """A user's model has often been trained on the corpus's held-out rows, and a retrained one has not. So on
        those rows a control, retrained with nothing added, stands in for it. Production rows still test the original.
        """
        self._before = [control.logits(self._corpus.rows.take(rows)) for rows in (self.validation, self.test)]

    def proof(self, stated: Goal, is_label_named: bool) -> Proof:
        proof = Proof(self._taught, self._corpus.task.take(self.validation), self._head, stated)
        return proof.with_goal(
            Logits(self._original.held_out, self._before[0]), is_label_named, self._taught.terms, True
        )

    def of(self, remedy: Remedy, proof: Proof, moves: bool = True) -> Measured:
        taught, (validation, test) = self._taught, self._before if remedy is self._original else self._on_corpus(remedy)
        original, was = (
            Logits(self._original.held_out, self._before[0]),
            self._head.probabilities(self._original.held_out),
        )
        cut, held_out = proof.settled(Logits(remedy.held_out, validation), original) if moves else (0.0, was)
        head = proof.head_at(cut)
        shipped = head.probabilities(head.shifted(remedy.logits(taught.rows, taught.task)))
        figures = proof.figures(held_out, was) | self._corpus_figures(head, proof.positive, validation, test)
        if proof.goal.figure == SWAY:
            next(found for place, found in figures.items() if place.kind == "corpus")[SWAY] = self._sway(
                remedy, proof.positive
            )
        contender = Contender(
            remedy.name,
            {place: [found] for place, found in figures.items()},
            proof.figures(shipped, was),
            (remedy is not self._original,),
            term_tests=self._term_tests(remedy, head) if proof.goal.figure == RELIANCE else (),
        )
        return Measured(remedy, head, held_out, shipped, contender)

    @cached_property
    def reliances(self) -> Reliances:
        model, (probes, neutral) = self._original.model(), self._probes()
        reactions = self._original_reactions

        def by_chance() -> list[Reactions]:
            return [
                react(
                    model, self._corpus, probe_rows(model, self._corpus, reactions.rows, len(neutral)), neutral, neutral
                )
            ]

        return Reliances(self._corpus, probes, [reactions], by_chance, model.pretrained)

    def places(self) -> list[tuple[Place, RowNumbers]]:
        """The corpus's rows that the rule reads. The test rows can stop a remedy, but the validation rows choose."""
        free, width = free_rows(self._corpus, self.test, self._taught.terms), self._corpus.task.width
        found: list[tuple[str, Kind, RowNumbers]] = [
            (VALIDATION, "corpus", self.validation),
            (TEST_ROWS, "corpus", free),
            (TEST_ROWS, "test", self.test),
        ]
        return [(Place(name, kind, len(rows) // width), rows) for name, kind, rows in found]

    def _on_corpus(self, remedy: Remedy) -> list[RowsByLabels]:
        corpus = self._corpus
        return [remedy.logits(corpus.rows.take(rows), corpus.task.take(rows)) for rows in (self.validation, self.test)]

    def _corpus_figures(self, head: Head, positive: int, *logits: RowsByLabels) -> dict[Place, Figures]:
        corpus, found = self._corpus, {}
        for place, rows in self.places():
            at = int(place.name == TEST_ROWS)
            among = (self.validation, self.test)[at]
            scored = ScoredSet.of(
                place.name, corpus.task.take(among), positive, corpus.groups[among], np.searchsorted(among, rows)
            )
            chances, before = head.probabilities(head.shifted(logits[at])), self._head.probabilities(self._before[at])
            found[place] = scored.scored(chances, before).figures()
        return found

    def _sway(self, remedy: Remedy, positive: int) -> Draws:
        """By rank among the model's own scores, so that a patch which only makes the model less sure gains nothing."""
        corpus = self._corpus
        among = self._taught.without_copies(
            corpus, some_records(self._original.model(), corpus, corpus.validation, _SWAYED_ROWS)
        )
        rows = corpus.rows.take(among)
        copies = self._edits.of(rows, insertions=_SWAYED_ROWS)
        if not copies:
            return Draws.exactly(None)
        plain, *edited = (
            self._head.margins(remedy.logits(each, None), positive) for each in (rows, *(copy.rows for copy in copies))
        )
        origins = np.concatenate([copy.origins for copy in copies])
        moves = np.abs(_ranks(plain, np.concatenate(edited)) - _ranks(plain, plain)[origins])
        return replace(Resampler(corpus.groups[among]).mean(origins, moves), texts=np.inf)

    @cached_property
    def _original_reactions(self) -> Reactions:
        return self._reactions(self._original, self._head)

    def _reactions(self, remedy: Remedy, head: Head) -> Reactions:
        model, (probes, neutral) = remedy.model().with_shifts(head.shifts), self._probes()
        return react(
            model,
            self._corpus,
            probe_rows(model, self._corpus, choosing_rows(self._corpus), len(probes)),
            probes,
            neutral,
        )

    def _term_tests(self, remedy: Remedy, head: Head) -> list[Check]:
        erased = [is_erased(remedy.model(), self._corpus, probe) for probe in self._probes()[0]]
        is_unchanged = remedy is self._original and head.shifts == self._head.shifts
        reactions = self._original_reactions if is_unchanged else self._reactions(remedy, head)
        found = self.reliances.checks([reactions], erased)
        return [found[at] for at in self.reliances.order]


def held_out_rows(model: Model, corpus: Corpus, taught: Taught) -> tuple[RowNumbers, RowNumbers]:
    """Validation rows without a spurious term, and test rows. None is a near-copy of a taught row."""
    validation = some_records(model, corpus, free_rows(corpus, corpus.validation, taught.terms), VALIDATION_ROWS)
    test = some_records(model, corpus, corpus.test, _TEST_ROWS)
    return taught.without_copies(corpus, validation), taught.without_copies(corpus, test)


def _ranks(among: Array, scores: Array) -> Array:
    return np.asarray(np.interp(scores, np.sort(among), np.linspace(0, 1, len(among))))
