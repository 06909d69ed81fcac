"""Tunes a model's patch, and one for each fold, which judges the rows that it has not seen."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from despur.core.arrays import RowsByLabels
from despur.core.corpus.corpus import Corpus
from despur.core.models.model import Model
from despur.core.models.relabelled import widened
from despur.core.progress import Progress, silent

from .counterfactuals import Counterfactuals
from .labelled_rows import LabelledRows
from .patch_data import PatchData
from .samples import SECONDS, some_records

# A new label starts with a logit that would win on this share of the corpus, so that a few steps can make it count.
_FIRST_SHARE_OF_A_NEW_LABEL = 0.02
_ROWS_FOR_THE_FIRST_LOGIT = 300


@dataclass(frozen=True, eq=False)
class CrossFitted:
    """A model that has learned from every taught row, without thresholds."""

    model: Model
    held_out: RowsByLabels
    """For each production row, the logits of a model that saw neither it nor a near-copy."""


class Patcher:
    """Patches one model on the user's rows and the spurious terms."""

    def __init__(
        self, model: Model, corpus: Corpus, taught: LabelledRows, scopes: Mapping[str, Sequence[str]], positive: int
    ) -> None:
        """The corpus may have labels that the model lacks. `scopes` are those that some terms are spurious for."""
        self._taught = taught
        self._edits = model.edits
        live = widened(model, corpus.classes[len(model.classes) :])
        start = ready_to_learn(model, corpus)
        self._data = PatchData(live, corpus, taught, Counterfactuals(live, corpus, taught.terms, scopes), positive)
        self._tuner = start.tuner(self._data.rows)

    @property
    def extent(self) -> str:
        """Which of the weights are tuned, in words."""
        return self._tuner.extent(self._data.loss(self._taught.sees[-1]))

    def models(self, progress: Progress = silent, with_folds: bool = True) -> Iterator[Model]:
        """Yield the patched model of each fold, and then the one that has seen every row."""
        losses = [self._data.loss(sees) for sees in (self._taught.sees if with_folds else self._taught.sees[-1:])]
        for model in self._tuner.tuned(losses, partial(progress, f"Tuning {self.extent}")):
            model.edits = self._edits
            yield model


def ready_to_learn(model: Model, corpus: Corpus) -> Model:
    """Return the model with an output for each label that it lacks, which is not far from winning."""
    labels = corpus.classes[len(model.classes) :]
    if not labels:
        return model
    rows = corpus.rows.take(some_records(model, corpus, corpus.train, _ROWS_FOR_THE_FIRST_LOGIT, SECONDS / 4))
    winning = widened(model, labels).logits(rows).max(axis=1)
    return widened(model, labels, float(np.quantile(winning, _FIRST_SHARE_OF_A_NEW_LABEL)))


def cross_fitted(models: Iterable[Sequence[Model]], taught: LabelledRows) -> list[CrossFitted]:
    """Score each fold's production rows by that fold's models, and keep those that have seen every row.

    Each item of `models` is one fold's, with a model of every kind, such as a patch and its blend.
    """
    rows, folds = taught.production_set.rows, taught.folds[taught.is_production]
    logits: list[RowsByLabels] = []
    of_fold: Sequence[Model] = ()
    for fold, of_fold in enumerate(models):
        logits = logits or [np.zeros((len(rows), len(model.classes))) for model in of_fold]
        for model, held_out in zip(of_fold, logits, strict=True):
            held_out[folds == fold] = model.logits(rows.take(np.flatnonzero(folds == fold)))
    return list(map(CrossFitted, of_fold, logits))
