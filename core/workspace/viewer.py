"""Rows and evidence for a person to look at."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ..arrays import Array, gather
from ..corpus.labels import label_number
from ..corpus.matching import Matches, covered, find
from ..corpus.rows import Rows
from ..corpus.texts import Texts
from ..detect.evidence import Evidence, Flips, gather_evidence, measure_flips
from ..errors import InputError, listed, require_choice
from ..explain.analysis import Analysis
from ..explain.heat_map import HeatMap, heat_tokens
from ..explain.relevance import explain_rows
from ..models.model import Rule
from .models import Models
from .workspace import Workspace

ROW_KINDS = ("all", "contradicting", "wrong")


class Viewer:
    def __init__(self, workspace: Workspace, models: Models) -> None:
        self._workspace, self._models = workspace, models
        self.matches = lru_cache(16)(self._matches)

    def evidence(self, term: str, model: str | None = None) -> Evidence:
        return gather_evidence(self._workspace.corpus, term, self.matches(term), self._analysis(model))

    def flips(self, evidence: Evidence, model: str | None = None, if_quick: bool = False) -> Flips | None:
        """None where there is no model that this process may run, or none that is quick if that is asked."""
        name = self._name(model)
        if name is None or not (self._models.is_cheap(name) if if_quick else self._models.is_allowed(name)):
            return None
        return measure_flips(self._workspace.corpus, evidence, self._models.get(name), self._models.analysis(name))

    def term_rows(self, term: str, label: str | None, kind: str = "all", model: str | None = None) -> Array:
        """Training rows with the term, one of each group of near-duplicates first."""
        corpus = self._workspace.corpus
        rows = corpus.in_training(self.matches(term).rows)
        if require_choice(kind, ROW_KINDS, "kind of row") == "contradicting" and label is not None:
            rows = rows[corpus.labels[rows] != corpus.classes.index(label)]
        elif kind == "wrong":
            rows = rows[self._models.analysis(self._models.resolve(model)).predictions[rows] != corpus.labels[rows]]
        is_copy = np.ones(len(rows), bool)
        is_copy[np.unique(corpus.groups[rows], return_index=True)[1]] = False
        return np.append(rows[~is_copy], rows[is_copy])

    def confusion(self, test: bool, model: str | None = None) -> Array:
        corpus = self._workspace.corpus
        return self._models.analysis(self._models.resolve(model)).confusion(
            corpus, corpus.test if test else corpus.train
        )

    def cells(self) -> list[tuple[str, str, int]]:
        """The true and predicted label and the size of each cell that has training rows, mistakes first."""
        counts, names = self.confusion(test=False), self._workspace.corpus.classes
        cells = [(names[true], names[said], int(counts[true, said])) for true, said in np.argwhere(counts).tolist()]
        return sorted(cells, key=lambda cell: (cell[0] == cell[1], -cell[2]))

    def one_of_each_label(self, numbers: Sequence[int]) -> list[HeatMap]:
        rows = np.array(numbers) - 1
        return self.heat_maps(rows[np.unique(self._workspace.corpus.labels[rows], return_index=True)[1]])

    def cell_rows(self, true: int, predicted: int, test: bool, model: str | None = None) -> Array:
        """The most confident first."""
        corpus, analysis = self._workspace.corpus, self._models.analysis(self._models.resolve(model))
        rows = corpus.test if test else corpus.train
        rows = rows[(corpus.labels[rows] == true) & (analysis.predictions[rows] == predicted)]
        return rows[np.argsort(-analysis.logits[rows, predicted], kind="stable")]

    def heat_maps(
        self,
        rows: Array,
        terms: Sequence[str] = (),
        target: str | None = None,
        method: str | None = None,
        model: str | None = None,
    ) -> list[HeatMap]:
        """From stored relevance where that answers, so that no model need be loaded. Without a model, plain text."""
        corpus, name = self._workspace.corpus, self._name(model)
        shown = corpus.rows.take(rows)
        marks = covered(shown.tokens, terms)
        if name is None:
            maps = [HeatMap(*heat_tokens(shown, at, marks=marks)) for at in range(len(rows))]
        elif self._is_stored(name, rows, target, method):
            maps = self._stored(name, rows, shown, marks)
        else:
            maps = self._computed(name, shown, target, method, 0.0, marks)
        return [
            replace(own, row=row + 1, true_label=corpus.label_names[corpus.labels[row]])
            for own, row in zip(maps, rows.tolist(), strict=True)
        ]

    def explain(
        self,
        what: Sequence[str] | int,
        target: str | None = None,
        method: str | None = None,
        model: str | None = None,
        delta: float = 0.0,
    ) -> HeatMap:
        """Of a text, given as one string for each field, or of the row with that number."""
        name, rows = self._models.resolve(model), self.rows_of(what)
        [found] = self._computed(name, rows, target, method, delta, None)
        if not isinstance(what, int):
            return found
        return replace(
            found, row=what, true_label=self._workspace.corpus.label_names[self._workspace.corpus.labels[what - 1]]
        )

    def by_dimension(self, what: Sequence[str] | int, explained: HeatMap, delta: float) -> Array:
        model = self._models.get(str(explained.model))
        targets = np.array([model.classes.index(str(explained.target))])
        return model.by_dimension(self.rows_of(what), Rule(str(explained.method), delta), targets)

    def rows_of(self, what: Sequence[str] | int) -> Rows:
        settings = self._workspace.settings
        if isinstance(what, int):
            corpus = self._workspace.corpus
            if not 1 <= what <= len(corpus):
                raise InputError(f"There is no row {what}. Rows count from 1 to {len(corpus):,}.")
            return corpus.rows.take(np.array([what - 1]))
        if len(what) != len(fields := settings.account["text"]):
            raise InputError(f"Give one text for each field ({listed(fields)}), each in its own quotes.")
        return Rows.of(Texts.of(what, fields), settings.tokenizer)

    def _matches(self, term: str) -> Matches:
        return find(self._workspace.corpus.tokens, term)

    def _name(self, model: str | None) -> str | None:
        return self._models.resolve(model) if model or self._models.default else None

    def _analysis(self, model: str | None) -> Analysis | None:
        return None if (name := self._name(model)) is None else self._models.analysis(name)

    def _is_stored(self, name: str, rows: Array, target: str | None, method: str | None) -> bool:
        if name != self._models.default or target is not None or method is not None:
            return False
        return bool(self._models.analysis(name).explained[rows].all()) or not self._models.is_cheap(name)

    def _stored(self, name: str, rows: Array, shown: Rows, marks: Array) -> list[HeatMap]:
        analysis, corpus = self._models.analysis(name), self._workspace.corpus
        positions, labels = (
            gather(corpus.tokens.offsets, rows)[0],
            [corpus.classes[label] for label in analysis.predictions[rows]],
        )
        read = analysis.read[positions] | np.repeat(~analysis.explained[rows], shown.tokens.lengths)
        tokens = partial(heat_tokens, shown, relevance=analysis.relevance[positions], read=read, marks=marks)
        return [
            HeatMap(*tokens(at), label, label, float(analysis.logits[rows[at]].max()), model=name)
            for at, label in enumerate(labels)
        ]

    def _computed(
        self, name: str, rows: Rows, target: str | None, method: str | None, delta: float, marks: Array | None
    ) -> list[HeatMap]:
        model = self._models.get(name)
        method = method or self._workspace.settings.relevance or model.default_method
        targets = None if target is None else np.full(len(rows), label_number(model.classes, target))
        found = explain_rows(model, rows, method, targets, delta)
        return [
            HeatMap(
                *heat_tokens(rows, at, found.relevance, found.read, marks),
                label=model.classes[found.logits[at].argmax()],
                target=model.classes[found.targets[at]],
                score=float(found.logits[at, found.targets[at]]),
                probabilities=dict(zip(model.classes, chances.tolist(), strict=True)),
                method=method,
                model=name,
            )
            for at, chances in enumerate(model.probabilities(found.logits))
        ]
