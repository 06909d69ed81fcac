"""Makes the remedies of a fix: the model as it is, a patch, a plain refit, and blends of the old and new weights."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from despur.core.arrays import RowMask
from despur.core.corpus.task import Record
from despur.core.models.model import Model
from despur.core.models.relabelled import widened
from despur.core.models.tuning import MOST_OPERATIONS
from despur.core.progress import silent
from despur.core.repair.fix.remedies import BLENDS, RepairedModel, repeated_to_append
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.patch.log_ranking import rows_to_rank
from despur.core.repair.patch.patching import Patcher, cross_fitted, ready_to_learn
from despur.core.repair.remedies.registry import ADD, PATCH, THRESHOLD
from despur.core.repair.trial.recipes import Blend, Recipe, Treatment, weights_id
from despur.core.workspace.models.store import ModelStore
from despur.core.workspace.storage.added_rows import keep_rows
from despur.core.workspace.storage.disk import digest

# Production rows can choose the first two blends, and a review any of them. Without either, none is made.
_BLEND_SHARES = (0.5, 0.25, 0.125)


class Repairer:
    """Builds on one model, which is the audited one or an earlier fix, and teaches it one set of rows."""

    def __init__(self, models: ModelStore, start: str, taught: LabelledRows, is_steered: bool) -> None:
        """Build on the model whose id is `start`. `is_steered` says that an earlier review chooses the remedy."""
        self._blend_shares: Sequence[float] = ()
        if taught.production:
            self._blend_shares = _BLEND_SHARES[:2]
        elif is_steered:
            self._blend_shares = _BLEND_SHARES
        self._models = models
        self._corpus = models.workspace.corpus
        self._taught = taught
        self._start = start
        self._recipe = models.recipes()[start]
        self._model = models.own(start)
        # All the labels beyond the audit's, and those of them that this model does not have yet.
        self._new_labels = models.workspace.new_labels
        self._lacking_labels = self._corpus.classes[len(self._model.classes) :]
        self._widened_model = widened(self._model, self._lacking_labels)

    @property
    def can_patch(self) -> bool:
        """Whether the model has weights that a patch can tune."""
        return self._widened_model.can_be_patched

    @property
    def why_no_refit(self) -> str | None:
        """The reason why the model cannot be trained again with the rows appended, if there is one."""
        corpus, taught = self._corpus, self._taught
        if corpus.is_model_labelled:
            return "there is no training data"
        if not self._model.can_be_retrained:
            return "despur cannot train this model"
        operations = self._model.refit_operations(len(corpus.tokens.ids) + len(taught.tokens.ids))
        if np.isinf(operations):
            return "the checkpoint that its training started from is unknown"
        if operations > MOST_OPERATIONS and self.can_patch:
            return "that would take too long"
        for label in self._new_labels:
            has_label = taught.task.has(corpus.classes.index(label))
            is_in_every_fold = (taught.sees & has_label).any(axis=1).all()
            if not is_in_every_fold:
                return f"too few rows are '{label}'"
        return None

    def as_it_is(self) -> RepairedModel:
        """Return the model that the others build on. With a threshold of its own, it is the cheapest remedy."""
        weights = weights_id(self._start, self._recipe)
        recipe = replace(self._recipe, shifts=())
        model = widened(self._model.with_shifts(()), self._lacking_labels)
        if self._lacking_labels:
            recipe = replace(recipe, new_labels=self._new_labels, fallback_of=weights)
            weights = self._models.id_of(recipe)
        logits = model.logits(self._taught.production_set.rows)
        return RepairedModel(THRESHOLD, weights, recipe, model, logits, self._widened_model.head.shifts)

    def patches(
        self, labels_by_term: Mapping[str, Sequence[str]], positive: int, log: Sequence[Record]
    ) -> list[RepairedModel]:
        """Return the patch and its blends.

        `labels_by_term` has the terms that are spurious for only some labels, and `log` the unlabelled traffic.
        """
        progress = self._models.workspace.progress
        ranked = rows_to_rank(self._model, self._corpus, self._taught, log)
        recipe = self._models.patch_recipe(self._start, self._recipe, self._taught, labels_by_term, positive, ranked)

        def tune() -> tuple[Iterable[Model], str]:
            progress("Running the model on the rows that it should keep its answers to", None)
            patcher = Patcher(self._model, self._corpus, self._taught, labels_by_term, positive, ranked)
            return patcher.models(progress), patcher.extent

        shifts = self._widened_model.head.shifts
        return [replace(remedy, shifts=shifts) for remedy in self._remedies(PATCH, recipe, tune)]

    def refits(self) -> list[RepairedModel]:
        """Return the model trained again with the rows appended, as its team would train it, and its blends."""
        models = self._models
        audited = models.recipes()[models.resolve(None)]
        # If the model has learned from all of the audited file, a refit on part of it would lose.
        on_every_row = models.may_have_seen_the_test_rows
        added = keep_rows(models.workspace.folder, repeated_to_append(self._taught.records, len(self._corpus.train)))
        treatment = Treatment(ADD, added=added)
        recipe = replace(audited, treatment=treatment, new_labels=self._new_labels, on_every_row=on_every_row)
        return self._remedies(ADD, recipe, lambda: (self._retrained(recipe), ""))

    def _retrained(self, recipe: Recipe) -> Iterator[Model]:
        """Yield a model for each fold, with the rows of the other folds appended, and then one with them all."""
        models, taught = self._models, self._taught
        for fold, sees in enumerate(taught.sees):
            models.workspace.progress("Training again with your rows appended", fold / len(taught.sees))
            rows = repeated_to_append(self._seen_records(sees), len(self._corpus.train))
            fold_recipe = replace(recipe, treatment=Treatment(ADD, new_rows=rows) if rows else Treatment())
            yield fold_recipe.train(models.workspace.audited_corpus, models.vectors(recipe), models.resources, silent)

    def _seen_records(self, sees: RowMask) -> list[tuple[str, ...]]:
        by_record = sees[:: self._taught.task.width]
        return [record for record, is_seen in zip(self._taught.records, by_record, strict=True) if is_seen]

    def _remedies(
        self, name: str, recipe: Recipe, train: Callable[[], tuple[Iterable[Model], str]]
    ) -> list[RepairedModel]:
        """Cross-fit a remedy and its blends with the old weights, unless an earlier run has stored them.

        `train` returns the model of each fold and then the final one, and a phrase that says which weights it tuned.
        """
        models = self._models
        weights = models.id_of(recipe)
        shares = self._blend_shares
        # The final weights are the same however the rows are dealt into folds, but the cross-fitted logits are not.
        key = f"{weights}-{digest([self._taught.folds.tolist(), shares])}"
        if stored := models.stored_remedies(key):
            return stored
        models_by_fold, extent = train()
        old = ready_to_learn(self._model, self._corpus) if shares else self._model

        def with_blends(model: Model) -> list[Model]:
            variants = [model]
            for share in shares:
                if blend := old.blended(model, share):
                    blend.edits = model.edits
                    variants.append(blend)
            return variants

        new, *blends = cross_fitted(map(with_blends, models_by_fold), self._taught)
        remedies = [RepairedModel(name, weights, recipe, new.model, new.held_out, extent=extent)]
        for blend, share in zip(blends, shares, strict=False):
            blend_recipe = replace(recipe, blend=Blend(self._start, weights, share))
            blend_id = models.id_of(blend_recipe)
            remedies.append(
                RepairedModel(BLENDS[name], blend_id, blend_recipe, blend.model, blend.held_out, extent=extent)
            )
        models.remember_remedies(key, remedies)
        return remedies
