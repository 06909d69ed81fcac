"""The rows of a patch and its loss: stay as you were, learn the user's rows, and hold the spurious terms steady."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import Array, RowMask, RowNumbers, RowsByLabels, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.split import Role
from despur.core.corpus.texts import Texts
from despur.core.models.heads import Head
from despur.core.models.model import Model
from despur.core.models.tuning import Loss, LossTerm
from despur.core.proof.shortcuts.reactions import choosing_rows
from despur.core.terms.filter import filter_of

from .counterfactuals import Copies, Counterfactuals
from .labelled_rows import LabelledRows
from .samples import SECONDS, some_records

_NOBODY = -1
"""The owner of an example that comes from none of the user's rows."""


@dataclass(frozen=True)
class PatchSettings:
    """The sizes and the weights of the loss's terms. Staying has a weight of 1."""

    stay_rows: int = 2_000
    stay_batch: int = 16
    enough_stay_rows: int = 200
    """Fewer weigh less, since they say little of how the model should stay."""
    stay_weight_on_the_log: float = 0.3
    """Without training data the rows are the log's, and the model's answers to them include the very errors."""
    stay_weight_with_a_new_label: float = 0.05
    """Then any row of the log may have the label that the model could not give."""
    learn_batch: int = 16
    weight_a_row: float = 0.007
    production_weight: tuple[float, float] = (0.05, 0.6)
    complaint_weight: tuple[float, float] = (0.1, 0.25)
    """The least and the most of each kind. A few rows must not outweigh the corpus, and one must still be learned."""
    most_reweighting: float = 10
    """How much more the rows of a rare label may weigh."""
    copies_of_complaints: int = 200
    edited_rows: int = 250
    """How many rows of the corpus get a spurious term taken out, and how many get one put in."""
    steady_batch: int = 6
    steady_weight: float = 0.05
    steady_batch_alone: int = 16
    steady_weight_alone: float = 2.0
    """Without rows of the user's, holding the terms steady is the whole goal."""
    joined_rows: int = 150
    """How many texts are made of a false alarm and a row that is rightly flagged."""
    least_confidence: float = 0.8
    """Logits are sharpened until the model is this sure of its answers, on average."""


SETTINGS = PatchSettings()


@dataclass(frozen=True)
class _Examples:
    """Examples of one term, each with the taught row that it comes from."""

    rows: RowNumbers
    against: RowNumbers | None
    targets: RowsByLabels
    owners: RowNumbers
    shares: Array
    """What each counts for, beside a whole row."""


class PatchData:
    """Numbers every row that a patch is run on, and gives the loss for any share of the user's rows."""

    def __init__(
        self, live: Model, corpus: Corpus, taught: LabelledRows, edits: Counterfactuals, positive: int
    ) -> None:
        """`live` is the model to stay near to, under its thresholds."""
        self._live = live
        self._corpus = corpus
        self._taught = taught
        self._edits = edits
        self.rows: list[Rows] = []
        self._pairs: list[_Examples] = []
        self._sharpness = 1.0
        self._stay = [*self._corpus_examples(), *self._joined_examples(positive)]
        self._learn = self._taught_examples() if len(taught) else []

    def loss(self, sees: RowMask) -> Loss:
        """Return the loss of a patch that learns from just the taught rows which it `sees`."""
        is_seen = np.append(sees, True)
        terms = []
        if self._stay:
            stay = _joined(self._stay)
            weight = self._stay_weight(len(stay.rows))
            terms.append(_term(stay, _shared(is_seen[stay.owners], weight), SETTINGS.stay_batch))
        if self._learn:
            learn = _joined(self._learn)
            terms.append(_term(learn, self._row_weights(sees)[learn.owners] * learn.shares, SETTINGS.learn_batch))
        if self._pairs:
            pairs = _joined(self._pairs)
            weight, batch = SETTINGS.steady_weight, SETTINGS.steady_batch
            if not len(self._taught):
                weight, batch = SETTINGS.steady_weight_alone, SETTINGS.steady_batch_alone
            terms.append(replace(_term(pairs, _shared(is_seen[pairs.owners], weight), batch), is_consistency=True))
        return [replace(term, sharpness=self._sharpness) for term in terms if len(term)]

    def _stay_weight(self, rows: int) -> float:
        """Return how far the live model's own answers to so many rows are trusted."""
        if not len(self._taught):
            return 1.0
        weight = min(rows / SETTINGS.enough_stay_rows, 1.0)
        if not self._corpus.is_model_labelled:
            return weight
        if np.isin(self._taught.task.strata, self._corpus.task.strata).all():
            return weight * SETTINGS.stay_weight_on_the_log
        return weight * SETTINGS.stay_weight_with_a_new_label

    def _add(self, rows: Rows) -> RowNumbers:
        """Return the numbers that the rows have for the tuner."""
        start = sum(map(len, self.rows))
        self.rows.append(self._live.prepare(rows))
        return start + np.arange(len(rows))

    def _corpus_examples(self) -> list[_Examples]:
        """Match the live model's own answers, which loses less than refitting to the corpus's labels.

        A row with a spurious term must get the answer that it would have had without the term.
        """
        corpus, live = self._corpus, self._live
        among = self._stay_rows()
        if not len(among):
            return []
        rows = corpus.rows.take(among)
        places = self._add(rows)
        logits = live.logits_alone(rows)
        partners = corpus.task.take(among).partners(np.arange(len(among)))
        is_pairs = corpus.task.width > 1
        self._sharpness = _sharpness(live.head, logits - logits[partners] if is_pairs else logits)

        copies = self._edits.of(rows, insertions=SETTINGS.edited_rows)
        if not len(self._taught):
            copies += self._edits.of_worst_members(rows, SETTINGS.edited_rows // 2)
        for edited in copies:
            self._tie(edited, self._add(edited.rows), places, np.full(len(rows), _NOBODY))
            if edited.kind != "inserted":
                without_terms = live.logits_alone(edited.rows)
                logits[edited.origins] = np.where(edited.labels > 0, without_terms, logits[edited.origins])

        targets = self._probabilities(logits - logits[partners] if is_pairs else logits)
        against = places[partners] if is_pairs else None
        return [_Examples(places, against, targets, np.full(len(places), _NOBODY), np.ones(len(places)))]

    def _stay_rows(self) -> RowNumbers:
        """Return a sample of the training rows that has some with a spurious term, and no copy of a taught row."""
        corpus, live = self._corpus, self._live
        fit = np.flatnonzero(corpus.roles == Role.FIT)
        unprobed = np.setdiff1d(fit, choosing_rows(corpus))
        fit = unprobed if len(unprobed) >= SETTINGS.edited_rows and not len(self._taught) else fit
        has_term = filter_of(corpus.rows, self._edits.terms).holds(corpus.rows)
        has_term = has_term[fit] | has_term[corpus.task.partners(fit)]
        plain = some_records(live, corpus, fit[~has_term], SETTINGS.stay_rows)
        with_terms = some_records(live, corpus, fit[has_term], SETTINGS.edited_rows, SECONDS / 4)
        return self._taught.without_copies(corpus, np.union1d(plain, with_terms))

    def _joined_examples(self, positive: int) -> list[_Examples]:
        """A false alarm with a flagged row appended must stay flagged, or the patch would open a way past the model."""
        corpus, taught = self._corpus, self._taught
        if corpus.task.width > 1 or len(corpus.texts.fields) > 1 or len(corpus.classes) > 2 or corpus.is_model_labelled:
            return []
        harmless = np.flatnonzero(~taught.task.has(positive))
        false_alarms = harmless[taught.task.says(self._live.predict(taught.rows.take(harmless)), positive)]
        flagged = np.flatnonzero((corpus.roles == Role.FIT) & corpus.task.has(positive))
        if not (len(false_alarms) and len(flagged)):
            return []
        rng = random.Random(0)
        owners = np.resize(false_alarms, min(10 * len(false_alarms), SETTINGS.joined_rows))
        attacks = corpus.texts.take(some_records(self._live, corpus, flagged, len(owners), SECONDS / 4)).cells()
        texts = [" ".join(rng.sample([text, rng.choice(attacks)], 2)) for text in taught.texts.take(owners).cells()]
        rows = Rows.of(Texts.of(texts, corpus.texts.fields), corpus.tokens.vocabulary.tokenizer)
        targets = self._probabilities(self._live.logits_alone(rows))
        return [_Examples(self._add(rows), None, targets, owners, np.ones(len(owners)))]

    def _taught_examples(self) -> list[_Examples]:
        """Learn each row's label. What is right for a complaint is right for it with another member of a set too."""
        taught = self._taught
        places = self._add(taught.rows)
        targets = self._live.head.targets(taught.task)

        def examples(rows: RowNumbers, owners: RowNumbers, shares: Array) -> _Examples:
            rivals = places[taught.task.partners(owners)] if taught.task.width > 1 else None
            return _Examples(rows, rivals, targets[owners], owners, shares)

        parts = [examples(places, np.arange(len(taught)), np.ones(len(taught)))]
        complaints = np.flatnonzero(taught.is_complaint)
        others = sample(np.flatnonzero(~taught.is_complaint), 4 * SETTINGS.edited_rows)
        swaps_a_complaint = max(SETTINGS.copies_of_complaints // max(len(complaints), 1), 1)
        for among, swaps in ((complaints, swaps_a_complaint), (others, 1)):
            for edited in self._edits.of(taught.rows.take(among), swaps) if len(among) else ():
                added = self._add(edited.rows)
                self._tie(edited, added, places[among], among)
                if among is complaints and edited.kind == "swapped":
                    parts.append(
                        examples(added, among[edited.origins], 1 / np.bincount(edited.origins)[edited.origins])
                    )
        return parts

    def _row_weights(self, sees: RowMask) -> Array:
        """Return each taught row's weight. Of two labels each weighs alike, or a patch would forget the rare one."""
        task, is_complaint = self._taught.task, self._taught.is_complaint
        counts = 1.0 * (~is_complaint & sees)
        if len(task.classes) == 2 or task.loss == "each":
            sizes = np.bincount(task.strata, counts)
            even = sizes.sum() / max(np.count_nonzero(sizes), 1)
            counts *= np.minimum(even / np.maximum(sizes, 1), SETTINGS.most_reweighting)[task.strata]
        production = _shared(counts, _weight_of(~is_complaint, SETTINGS.production_weight))
        # The complaints keep their share of the whole loss, or many production rows would drown them.
        complaint_weight = (1 + production.sum()) * _weight_of(is_complaint, SETTINGS.complaint_weight)
        return np.asarray(production + _shared(1.0 * (is_complaint & sees), complaint_weight))

    def _tie(self, copies: Copies, added: RowNumbers, places: RowNumbers, owners: RowNumbers) -> None:
        """Require that each copy scores as its original does. `places` and `owners` are of the originals."""
        targets = np.tile(copies.labels, (len(added), 1))
        self._pairs.append(
            _Examples(places[copies.origins], added, targets, owners[copies.origins], np.ones(len(added)))
        )

    def _probabilities(self, logits: RowsByLabels) -> RowsByLabels:
        return self._live.head.beliefs(logits * self._sharpness)


def _weight_of(is_kind: RowMask, limits: tuple[float, float]) -> float:
    """Return what all the rows of one kind weigh together."""
    return float(np.clip(SETTINGS.weight_a_row * is_kind.sum(), *limits))


def _sharpness(head: Head, logits: RowsByLabels) -> float:
    """Return the least factor on the logits that makes the model about as sure as a trained network is."""
    if head.loss != "one":
        return 1.0
    factors = np.geomspace(1, 8, 13).tolist()
    sure = (
        factor for factor in factors if head.beliefs(logits * factor).max(axis=1).mean() >= SETTINGS.least_confidence
    )
    return next(sure, factors[-1])


def _joined(parts: Sequence[_Examples]) -> _Examples:
    rivals = [part.against for part in parts if part.against is not None]
    return _Examples(
        np.concatenate([part.rows for part in parts]),
        np.concatenate(rivals) if rivals else None,
        np.concatenate([part.targets for part in parts]),
        np.concatenate([part.owners for part in parts]),
        np.concatenate([part.shares for part in parts]),
    )


def _term(examples: _Examples, weights: Array, batch_size: int) -> LossTerm:
    """Return the term of those examples that have any weight."""
    whole = LossTerm(examples.rows, examples.against, examples.targets, weights, batch_size)
    return whole.take(np.flatnonzero(weights))


def _shared(counts: Array, weight: float) -> Array:
    """Share a weight out in proportion to the counts."""
    return np.asarray(weight * counts / max(counts.sum(), 1e-9))
