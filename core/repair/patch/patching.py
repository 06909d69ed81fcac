"""Tunes the patch that is saved, and one for each fold, which scores the production rows that it has not seen."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from despur.core.arrays import RowsByLabels
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.task import Record
from despur.core.models.model import Model
from despur.core.models.relabelled import widened
from despur.core.progress import Progress, silent

from .counterfactuals import Counterfactuals
from .labelled_rows import LabelledRows
from .patch_data import PatchData
from .samples import SAMPLE_SECONDS, sample_records

# A new label starts with a logit that would win on this share of the corpus, so that a few steps can make it count.
_FIRST_SHARE_OF_A_NEW_LABEL = 0.02
# That logit is estimated on a sample of this many training rows.
_ROWS_FOR_THE_FIRST_LOGIT = 300


@dataclass(frozen=True, eq=False)
class CrossFitted:
    """A model that has learned from every taught row, without thresholds, and the out-of-fold logits that judge it."""

    model: Model
    held_out: RowsByLabels
    """For each production row, the logits of a model that saw neither it nor a near-copy."""


class Patcher:
    """Patches one model on the user's rows and the spurious terms.

    The corpus may have labels that the model lacks. `spurious_labels` has, for each term that is spurious only for
    some labels, those labels. `positive` is the number of the label that the goal is about. `ranked` is what
    `rows_to_rank` chose from an unlabelled log.
    """

    def __init__(
        self,
        model: Model,
        corpus: Corpus,
        taught: LabelledRows,
        spurious_labels: Mapping[str, Sequence[str]],
        positive: int,
        ranked: Sequence[Record] = (),
    ) -> None:
        self._taught = taught
        self._edits = model.edits
        live = widened(model, _new_labels(model, corpus))
        start = ready_to_learn(model, corpus)
        counterfactuals = Counterfactuals(live, corpus, taught.terms, spurious_labels)
        self._data = PatchData(live, corpus, taught, counterfactuals, positive, ranked)
        self._tuner = start.tuner(self._data.rows)

    @property
    def extent(self) -> str:
        """Which of the weights are tuned, in words."""
        return self._tuner.extent(self._data.loss(self._taught.sees[-1]))

    def models(self, progress: Progress = silent, with_folds: bool = True) -> Iterator[Model]:
        """Yield the patched model of each fold, if those are wanted, and then the one that has seen every row."""
        seen_by_model = self._taught.sees if with_folds else self._taught.sees[-1:]
        losses = [self._data.loss(is_seen) for is_seen in seen_by_model]
        for model in self._tuner.tuned(losses, partial(progress, f"Tuning {self.extent}")):
            model.edits = self._edits
            yield model


def ready_to_learn(model: Model, corpus: Corpus) -> Model:
    """Return the model with an output for each label that it lacks, whose logit starts not far from winning."""
    new_labels = _new_labels(model, corpus)
    if not new_labels:
        return model
    sampled_rows = sample_records(model, corpus, corpus.train, _ROWS_FOR_THE_FIRST_LOGIT, SAMPLE_SECONDS / 4)
    winning_logits = widened(model, new_labels).logits(corpus.rows.take(sampled_rows)).max(axis=1)
    first_logit = float(np.quantile(winning_logits, _FIRST_SHARE_OF_A_NEW_LABEL))
    return widened(model, new_labels, first_logit)


def cross_fitted(models_by_fold: Iterable[Sequence[Model]], taught: LabelledRows) -> list[CrossFitted]:
    """Score each fold's production rows by that fold's models, and return the models that have seen every row.

    Each item of `models_by_fold` has a model of every kind, such as a patch and its blend. The last item is of no fold:
    its models have seen every row.
    """
    rows = taught.production_set.rows
    folds = taught.folds[taught.is_production]
    logits_by_kind: list[RowsByLabels] = []
    models: Sequence[Model] = ()
    for fold, models in enumerate(models_by_fold):
        if not logits_by_kind:
            logits_by_kind = [np.zeros((len(rows), len(model.classes))) for model in models]
        fold_rows = np.flatnonzero(folds == fold)
        for model, logits in zip(models, logits_by_kind, strict=True):
            logits[fold_rows] = model.logits(rows.take(fold_rows))
    return [CrossFitted(model, logits) for model, logits in zip(models, logits_by_kind, strict=True)]


def _new_labels(model: Model, corpus: Corpus) -> tuple[str, ...]:
    return corpus.classes[len(model.classes) :]
