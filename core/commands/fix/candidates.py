"""Makes the remedies of a fix: the model as it is, a patch, a plain refit, and blends of the old and new weights."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from despur.core.arrays import RowMask
from despur.core.models.model import Model
from despur.core.models.relabelled import widened
from despur.core.models.tuning import MOST_OPERATIONS
from despur.core.progress import silent
from despur.core.repair.fix.remedies import BLENDS, RepairedModel, repeated
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.patch.patching import Patcher, cross_fitted, ready_to_learn
from despur.core.repair.remedies.registry import ADD, PATCH, THRESHOLD
from despur.core.repair.trial.recipes import Blend, Recipe, Treatment, weights_id
from despur.core.workspace.models.store import ModelStore
from despur.core.workspace.storage.added_rows import keep_rows

# Production rows can choose the first blend, and a review any of them. Without either, none is made.
_BLEND_SHARES = (0.5, 0.25, 0.125)


class Repairer:
    """Builds on one model, which is the audited one or an earlier fix, and teaches it one set of rows."""

    def __init__(self, models: ModelStore, start: str, taught: LabelledRows, is_steered: bool) -> None:
        """`is_steered` says that an earlier review will choose among the remedies."""
        self._blend_shares: Sequence[float] = _BLEND_SHARES if is_steered else ()
        if taught.production:
            self._blend_shares = _BLEND_SHARES[:1]
        self._models = models
        self._corpus = models.workspace.corpus
        self._taught = taught
        self._start = start
        self._recipe = models.recipes()[start]
        self._model = models.own(start)
        self._new_labels = models.workspace.new_labels
        self._added_labels = self._corpus.classes[len(self._model.classes) :]
        self._wide = widened(self._model, self._added_labels)

    @property
    def can_patch(self) -> bool:
        return self._wide.can_be_patched

    @property
    def why_no_refit(self) -> str | None:
        """The reason why the model cannot be trained again with the rows appended, if there is one."""
        model, corpus, taught = self._model, self._corpus, self._taught
        if corpus.is_model_labelled:
            return "there is no training data"
        if not model.can_be_retrained:
            return "despur cannot train this model"
        operations = model.refit_operations(len(corpus.tokens.ids) + len(taught.tokens.ids))
        if np.isinf(operations):
            return "the checkpoint that its training started from is unknown"
        if operations > MOST_OPERATIONS and self.can_patch:
            return "that would take too long"
        for label in self._new_labels:
            if not (taught.sees & taught.task.has(corpus.classes.index(label))).any(axis=1).all():
                return f"too few rows are '{label}'"
        return None

    def as_it_is(self) -> RepairedModel:
        """Return the model that the others build on. With a threshold of its own, it is the cheapest remedy."""
        weights, recipe = weights_id(self._start, self._recipe), replace(self._recipe, shifts=())
        model = widened(self._model.with_shifts(()), self._added_labels)
        if self._added_labels:
            recipe = replace(recipe, new_labels=self._new_labels, fallback_of=weights)
            weights = self._models.id_of(recipe)
        logits = model.logits(self._taught.production_set.rows)
        return RepairedModel(THRESHOLD, weights, recipe, model, logits, self._wide.head.shifts)

    def patches(self, scopes: Mapping[str, Sequence[str]], positive: int) -> list[RepairedModel]:
        """Return the patch, and its blend."""
        models = self._models
        recipe = models.patch_recipe(self._start, self._recipe, self._taught, scopes, positive)

        def tuned() -> tuple[Iterable[Model], str]:
            models.workspace.progress("Running the model on the rows that it should keep its answers to", None)
            patcher = Patcher(self._model, self._corpus, self._taught, scopes, positive)
            return patcher.models(models.workspace.progress), patcher.extent

        return [replace(remedy, shifts=self._wide.head.shifts) for remedy in self._remedies(PATCH, recipe, tuned)]

    def refits(self) -> list[RepairedModel]:
        """Return the model trained again with the rows appended, as its team would train it, and its blend."""
        models, workspace = self._models, self._models.workspace
        audited = models.recipes()[models.resolve(None)]
        # If the model has learned from all of the audited file, a refit on part of it would lose.
        on_every_row = models.may_have_seen_the_test_rows
        added = keep_rows(workspace.folder, repeated(self._taught.records, len(self._corpus.train)))
        treatment = Treatment(ADD, added=added)
        recipe = replace(audited, treatment=treatment, new_labels=self._new_labels, on_every_row=on_every_row)
        return self._remedies(ADD, recipe, lambda: (self._retrained(recipe), ""))

    def _retrained(self, recipe: Recipe) -> Iterator[Model]:
        """Yield a model for each fold, with the rows of the other folds appended, and then one with them all."""
        models, taught = self._models, self._taught
        for fold, sees in enumerate(taught.sees):
            models.workspace.progress("Training again with your rows appended", fold / len(taught.sees))
            rows = repeated(self._seen_records(sees), len(self._corpus.train))
            of_fold = replace(recipe, treatment=Treatment(ADD, new_rows=rows) if rows else Treatment())
            yield of_fold.train(models.workspace.audited_corpus, models.vectors(recipe), models.resources, silent)

    def _seen_records(self, sees: RowMask) -> list[tuple[str, ...]]:
        by_record = sees[:: self._taught.task.width]
        return [record for record, is_seen in zip(self._taught.records, by_record, strict=True) if is_seen]

    def _remedies(
        self, name: str, recipe: Recipe, train: Callable[[], tuple[Iterable[Model], str]]
    ) -> list[RepairedModel]:
        """Cross-fit a remedy, and its blend where that breaks fewer rows. A rerun finds them stored."""
        models, taught = self._models, self._taught
        weights = models.id_of(recipe)
        if stored := models.stored_remedies(weights):
            return stored
        by_fold, extent = train()
        shares = self._blend_shares
        old = ready_to_learn(self._model, self._corpus) if shares else self._model

        def with_blends(model: Model) -> list[Model]:
            blends = [blend for share in shares if (blend := old.blended(model, share))]
            for blend in blends:
                blend.edits = model.edits
            return [model, *blends]

        new, *blends = cross_fitted(map(with_blends, by_fold), taught)
        remedies = [RepairedModel(name, weights, recipe, new.model, new.held_out, extent=extent)]
        for blend, share in zip(blends, shares, strict=False):
            blended = replace(recipe, blend=Blend(self._start, weights, share))
            remedies.append(
                RepairedModel(BLENDS[name], models.id_of(blended), blended, blend.model, blend.held_out, (), extent)
            )
        models.remember_remedies(remedies)
        return remedies
