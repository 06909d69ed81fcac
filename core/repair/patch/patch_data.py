"""Builds the rows that a patch is tuned on, and its loss.

The loss has four terms:

- *stay*: answer the corpus's rows as the live model does;
- *learn*: give the user's rows their labels;
- *rank*: put the rows of an unlabelled log in the order that `log_ranking` finds;
- *steady*: score a row as its copy with a spurious term swapped, deleted or inserted.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import Array, RowMask, RowNumbers, RowsByLabels, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.split import Role
from despur.core.corpus.task import Record, Task
from despur.core.corpus.texts import Texts
from despur.core.models.heads import Head
from despur.core.models.model import Model
from despur.core.models.tuning import Loss, LossKind, LossTerm
from despur.core.proof.shortcuts.reactions import choosing_rows
from despur.core.terms.filter import filter_of

from .counterfactuals import Copies, CopyKind, Counterfactuals
from .labelled_rows import LabelledRows
from .log_ranking import ranking_of
from .samples import SAMPLE_SECONDS, sample_records
from .settings import SETTINGS

_NO_SOURCE = -1
"""The source of an example that comes from none of the user's rows."""


@dataclass(frozen=True)
class _Examples:
    """Some examples of one term of the loss. `rows`, `against` and `targets` are as in `LossTerm`."""

    rows: RowNumbers
    against: RowNumbers | None
    targets: RowsByLabels
    sources: RowNumbers
    """The taught row that each comes from, or _NO_SOURCE. A patch that must not see that row leaves the example out."""
    shares: Array
    """What each counts for, where a whole row counts 1."""


class PatchData:
    """Numbers every row that a patch is run on, and gives the loss for any subset of the user's rows.

    `live` is the model to stay near to, under its thresholds. `positive` is the number of the flagged label.
    `ranked` has the records of the log whose order is to be learned, if any.
    """

    def __init__(
        self,
        live: Model,
        corpus: Corpus,
        taught: LabelledRows,
        counterfactuals: Counterfactuals,
        positive: int,
        ranked: Sequence[Record] = (),
    ) -> None:
        self._live = live
        self._corpus = corpus
        self._taught = taught
        self._counterfactuals = counterfactuals
        # Building the examples below fills in these three.
        self.rows: list[Rows] = []
        self._steady: list[_Examples] = []
        self._sharpness = 1.0

        self._stay = self._corpus_examples() + self._joined_examples(positive)
        self._learn = self._taught_examples() if len(taught) else []
        self._rank = self._rank_term(ranked) if ranked else None

    def loss(self, is_seen: RowMask) -> Loss:
        """Return the loss of a patch that learns from only some of the taught rows. `is_seen` marks those."""
        # As an index, _NO_SOURCE picks the True that is appended.
        is_source_seen = np.append(is_seen, True)
        is_ranked = self._rank is not None
        stay_batch = SETTINGS.stay_batch_beside_rank if is_ranked else SETTINGS.stay_batch
        learn_batch = SETTINGS.learn_batch_beside_rank if is_ranked else SETTINGS.learn_batch
        loss_terms = []
        if self._stay:
            stay = _concatenated(self._stay)
            weights = _scaled_to(is_source_seen[stay.sources], self._stay_weight(len(stay.rows)))
            stay_term = _loss_term(stay, weights, stay_batch)
            # Where these are rows of the log, a review judges the patch by them too.
            loss_terms.append(replace(stay_term, only_restrains=self._corpus.is_model_labelled))
        if self._learn:
            learn = _concatenated(self._learn)
            weights = self._taught_weights(is_seen)[learn.sources] * learn.shares
            loss_terms.append(_loss_term(learn, weights, learn_batch))
        if self._rank is not None:
            loss_terms.append(self._rank)
        elif self._learn:
            loss_terms = [replace(loss_term, is_adversarial=True) for loss_term in loss_terms]
        if self._steady:
            steady = _concatenated(self._steady)
            is_alone = not len(self._taught)
            batch_size = SETTINGS.steady_batch_alone if is_alone else SETTINGS.steady_batch
            weights = _scaled_to(is_source_seen[steady.sources], self._steady_weight())
            loss_terms.append(replace(_loss_term(steady, weights, batch_size), kind=LossKind.CONSISTENCY))
        return [replace(loss_term, sharpness=self._sharpness) for loss_term in loss_terms if len(loss_term)]

    def _steady_weight(self) -> float:
        """Return the total weight of the steady term."""
        if len(self._taught):
            return SETTINGS.steady_weight
        is_pairs = self._corpus.task.width > 1
        return SETTINGS.steady_weight_alone_on_pairs if is_pairs else SETTINGS.steady_weight_alone

    def _stay_weight(self, example_count: int) -> float:
        """Return the total weight of the stay term, which is how far the live model's own answers are trusted."""
        if not len(self._taught):
            return 1.0
        weight = min(example_count / SETTINGS.enough_stay_rows, 1.0)
        if not self._corpus.is_model_labelled:
            return weight if self._rank is None else weight * SETTINGS.stay_weight_beside_rank
        has_new_label = not np.isin(self._taught.task.strata, self._corpus.task.strata).all()
        # The rank term has better targets for the log's rows than the model's own answers are.
        if has_new_label or self._rank is not None:
            return weight * SETTINGS.weak_stay_weight_on_the_log
        return weight * SETTINGS.stay_weight_on_the_log

    def _taught_weights(self, is_seen: RowMask) -> Array:
        """Return each taught row's weight in the learn term, which is 0 where it is not seen."""
        task = self._taught.task
        is_complaint = self._taught.is_complaint
        importance = (~is_complaint & is_seen).astype(float)
        if len(task.classes) == 2 or task.loss == "each":
            # Each label weighs alike, or a patch would forget the rare one.
            sizes = np.bincount(task.strata, importance)
            even_size = sizes.sum() / max(np.count_nonzero(sizes), 1)
            factors = np.minimum(even_size / np.maximum(sizes, 1), SETTINGS.most_reweighting)
            importance *= factors[task.strata]
        production_total = _total_weight(_balanced_count(task, ~is_complaint), SETTINGS.production_weight)
        if self._rank is not None and not self._taught.production:
            # Reviewed rows of one label have shaped the log's order already. More of them would only drown it.
            production_total = min(SETTINGS.production_weight)
        production_weights = _scaled_to(importance, production_total)

        # The complaints keep their share of the whole loss, or many production rows would drown them.
        complaint_share = _total_weight(is_complaint.sum(), SETTINGS.complaint_weight)
        complaint_total = (1 + production_weights.sum()) * complaint_share
        complaint_weights = _scaled_to((is_complaint & is_seen).astype(float), complaint_total)
        return np.asarray(production_weights + complaint_weights)

    def _corpus_examples(self) -> list[_Examples]:
        """Return the stay examples of the corpus. Also add their steady pairs, and set the sharpness.

        The targets are the live model's own answers, which loses less than refitting to the corpus's labels. A row
        with a spurious term must get the answer that it would have had without the term.
        """
        stay_rows = self._stay_rows()
        if not len(stay_rows):
            return []
        rows = self._corpus.rows.take(stay_rows)
        row_numbers = self._register(rows)
        no_sources = np.full(len(rows), _NO_SOURCE)
        partners = self._corpus.task.take(stay_rows).partners(np.arange(len(stay_rows)))
        is_pairs = self._corpus.task.width > 1

        def scores_of(logits: RowsByLabels) -> RowsByLabels:
            return logits - logits[partners] if is_pairs else logits

        logits = self._live.logits_alone(rows)
        self._sharpness = _sharpness(self._live.head, scores_of(logits))

        all_copies = self._counterfactuals.copies_of(rows, insertions=SETTINGS.edited_rows)
        if not len(self._taught):
            all_copies += self._counterfactuals.with_worst_members(rows, SETTINGS.edited_rows // 2)
        for copies in all_copies:
            self._add_steady_pairs(copies, row_numbers, no_sources)
            if copies.kind != CopyKind.INSERTED:
                logits_without_terms = self._live.logits_alone(copies.rows)
                logits[copies.origins] = np.where(copies.labels > 0, logits_without_terms, logits[copies.origins])

        targets = self._soft_targets(scores_of(logits))
        against = row_numbers[partners] if is_pairs else None
        return [_Examples(row_numbers, against, targets, no_sources, shares=np.ones(len(row_numbers)))]

    def _stay_rows(self) -> RowNumbers:
        """Return a sample of the training rows that has some with a spurious term, and no copy of a taught row."""
        corpus = self._corpus
        pool = np.flatnonzero(corpus.roles == Role.FIT)
        # Without rows of the user's, the probed rows judge the patch, so they are kept from it if enough others remain.
        unprobed = np.setdiff1d(pool, choosing_rows(corpus))
        if len(unprobed) >= SETTINGS.edited_rows and not len(self._taught):
            pool = unprobed

        row_has_term = filter_of(corpus.rows, self._counterfactuals.terms).holds(corpus.rows)
        has_term = row_has_term[pool] | row_has_term[corpus.task.partners(pool)]
        without_terms = sample_records(self._live, corpus, pool[~has_term], SETTINGS.stay_rows)
        with_terms = sample_records(self._live, corpus, pool[has_term], SETTINGS.edited_rows, SAMPLE_SECONDS / 4)
        return self._taught.without_copies(corpus, np.union1d(without_terms, with_terms))

    def _joined_examples(self, positive: int) -> list[_Examples]:
        """Return stay examples that each join a false alarm to a training row that is rightly flagged.

        Such a text must stay flagged, or the patch would open a way past the model.
        """
        corpus, taught = self._corpus, self._taught
        flags_single_texts = corpus.task.width == 1 and len(corpus.texts.fields) == 1 and len(corpus.classes) <= 2
        if not flags_single_texts or corpus.is_model_labelled:
            return []
        harmless_rows = np.flatnonzero(~taught.task.has(positive))
        predictions = self._live.predict(taught.rows.take(harmless_rows))
        false_alarms = harmless_rows[taught.task.says(predictions, positive)]
        positive_rows = np.flatnonzero((corpus.roles == Role.FIT) & corpus.task.has(positive))
        if not (len(false_alarms) and len(positive_rows)):
            return []

        count = min(SETTINGS.joined_rows_a_false_alarm * len(false_alarms), SETTINGS.joined_rows)
        sources = np.resize(false_alarms, count)
        attack_rows = sample_records(self._live, corpus, positive_rows, count, SAMPLE_SECONDS / 4)
        attacks = corpus.texts.take(attack_rows).cells()
        rng = random.Random(0)
        texts = []
        for harmless_text in taught.texts.take(sources).cells():
            attack = rng.choice(attacks)
            texts.append(" ".join(rng.sample([harmless_text, attack], 2)))

        rows = Rows.of(Texts.of(texts, corpus.texts.fields), corpus.tokens.vocabulary.tokenizer)
        targets = self._soft_targets(self._live.logits_alone(rows))
        return [_Examples(self._register(rows), None, targets, sources, shares=np.ones(count))]

    def _taught_examples(self) -> list[_Examples]:
        """Return the learn examples: the taught rows and the complaints' swaps. Also add their steady pairs."""
        taught = self._taught
        row_numbers = self._register(taught.rows)
        targets = self._live.head.targets(taught.task)

        def with_labels_of_sources(rows: RowNumbers, sources: RowNumbers, shares: Array) -> _Examples:
            against = row_numbers[taught.task.partners(sources)] if taught.task.width > 1 else None
            return _Examples(rows, against, targets[sources], sources, shares)

        examples = [with_labels_of_sources(row_numbers, np.arange(len(taught)), np.ones(len(taught)))]

        complaints = np.flatnonzero(taught.is_complaint)
        swaps_a_complaint = max(SETTINGS.copies_of_complaints // max(len(complaints), 1), 1)
        for copies in self._copies_of_taught(complaints, swaps_a_complaint):
            copy_numbers = self._add_steady_pairs(copies, row_numbers[complaints], complaints)
            # What is right for a complaint is right for it with another member of a set too.
            if copies.kind == CopyKind.SWAPPED:
                shares = 1 / np.bincount(copies.origins)[copies.origins]
                examples.append(with_labels_of_sources(copy_numbers, complaints[copies.origins], shares))

        other_rows = sample(np.flatnonzero(~taught.is_complaint), SETTINGS.edited_taught_rows)
        for copies in self._copies_of_taught(other_rows, swaps=1):
            self._add_steady_pairs(copies, row_numbers[other_rows], other_rows)
        return examples

    def _rank_term(self, records: Sequence[Record]) -> LossTerm:
        """Return the term that puts rows of the log in a better order."""
        rows, logits = ranking_of(self._live, self._corpus, self._taught, records)
        weights = np.full(len(rows), SETTINGS.rank_weight / len(rows))
        targets = logits * self._sharpness
        return LossTerm(self._register(rows), None, targets, weights, SETTINGS.rank_batch, LossKind.SQUARED_ERROR)

    def _copies_of_taught(self, rows: RowNumbers, swaps: int) -> list[Copies]:
        if not len(rows):
            return []
        return self._counterfactuals.copies_of(self._taught.rows.take(rows), swaps)

    def _register(self, rows: Rows) -> RowNumbers:
        """Add rows to those that the tuner is given, and return the numbers that they have there."""
        start = sum(map(len, self.rows))
        self.rows.append(self._live.prepare(rows))
        return start + np.arange(len(rows))

    def _add_steady_pairs(self, copies: Copies, original_numbers: RowNumbers, sources: RowNumbers) -> RowNumbers:
        """Require that each copy scores as its original does, and return the numbers of the copies for the tuner.

        `original_numbers` and `sources` have an entry for each of the rows that were given to be copied.
        """
        copy_numbers = self._register(copies.rows)
        pairs = _Examples(
            rows=original_numbers[copies.origins],
            against=copy_numbers,
            targets=np.tile(copies.labels, (len(copy_numbers), 1)),
            sources=sources[copies.origins],
            shares=np.ones(len(copy_numbers)),
        )
        self._steady.append(pairs)
        return copy_numbers

    def _soft_targets(self, logits: RowsByLabels) -> RowsByLabels:
        """Return the probabilities under which the loss is least for these logits, once they are sharpened."""
        return self._live.head.loss_probabilities(logits * self._sharpness)


def _total_weight(row_count: int, limits: tuple[float, float]) -> float:
    """Return what so many taught rows of one kind weigh together."""
    return float(np.clip(SETTINGS.weight_a_row * row_count, *limits))


def _balanced_count(task: Task, is_counted: RowMask) -> int:
    """Count some rows. Of two labels, count only as many as the rarer label's rows, and one more, can counterweigh.

    Rows of one label alone teach that whatever marks the traffic has that label, and more of them only teach it harder.
    """
    row_count = int(is_counted.sum())
    if len(task.classes) != 2 or task.loss != "one":
        return row_count
    rarer_rows = np.bincount(task.strata[is_counted], minlength=2).min()
    return int(min(row_count, 2 * SETTINGS.most_reweighting * (rarer_rows + 1)))


def _sharpness(head: Head, logits: RowsByLabels) -> float:
    """Return the least factor on the logits that makes the model about as sure as a trained network is."""
    if head.loss != "one":
        return 1.0
    factors = np.geomspace(1, SETTINGS.most_sharpness, SETTINGS.sharpness_steps).tolist()
    for factor in factors:
        mean_confidence = head.loss_probabilities(logits * factor).max(axis=1).mean()
        if mean_confidence >= SETTINGS.least_confidence:
            return factor
    return factors[-1]


def _concatenated(parts: Sequence[_Examples]) -> _Examples:
    """Join the parts of one term of the loss. Either all of them have `against`, or none has."""
    against = [part.against for part in parts if part.against is not None]
    return _Examples(
        rows=np.concatenate([part.rows for part in parts]),
        against=np.concatenate(against) if against else None,
        targets=np.concatenate([part.targets for part in parts]),
        sources=np.concatenate([part.sources for part in parts]),
        shares=np.concatenate([part.shares for part in parts]),
    )


def _loss_term(examples: _Examples, weights: Array, batch_size: int) -> LossTerm:
    """Return the term of those examples that have any weight."""
    every_example = LossTerm(examples.rows, examples.against, examples.targets, weights, batch_size)
    return every_example.take(np.flatnonzero(weights))


def _scaled_to(proportions: Array, total: float) -> Array:
    """Return weights in these proportions that sum to `total`, or zeros if the proportions are all 0."""
    return np.asarray(total * proportions / max(proportions.sum(), 1e-9))
