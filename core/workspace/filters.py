"""The filter: the terms marked spurious, and what they touch."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array, sample
from ..corpus.matching import CAPITALS, PATTERN_KINDS, find
from ..corpus.terms import Speller
from ..corpus.tokenizer import Tokenizer
from ..errors import InputError, listed, require_choice, warn
from ..evaluate.recipes import Treatment
from ..explain.heat_map import FIELD_BREAK
from ..models.spec import TrainingData
from .verdicts import VERDICTS, VERDICTS_FILE, Verdict, VerdictLog
from .workspace import Workspace, make_folder, settings_if_any


def import_verdicts(folder: Path, path: Path) -> list[Verdict]:
    """Needs no audit, so that a CI job can start from a file of verdicts."""
    from .verdict_files import read_verdicts

    settings = settings_if_any(folder)
    speller = settings.speller if settings else Speller(Tokenizer())
    # Before an audit the fields of a pair are unknown, so what may name one is left as it is.
    verdicts = [
        own if not settings and ":" in own.term else replace(own, term=speller.canonical(own.term))
        for own in read_verdicts(path)
    ]
    make_folder(folder)
    if verdicts:
        VerdictLog(folder / VERDICTS_FILE).record_all(verdicts)
    return verdicts


class Filter:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self.log = workspace, VerdictLog(workspace.folder / VERDICTS_FILE)

    def spell(self, terms: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(map(self._workspace.settings.speller.canonical, terms)))

    def mark(self, terms: Sequence[str], verdict: str | None, note: str | None = None) -> list[str]:
        """The verdict is on the disk before the corpus is even opened."""
        spelled = self.spell(terms)
        self.log.record(spelled, verdict and require_choice(verdict, VERDICTS, "verdict"), note)
        try:
            absent = [term for term in spelled if verdict and not len(find(self._workspace.corpus.tokens, term).starts)]
        except InputError:
            absent = []
        if absent:
            warn(
                f"In no row: {listed(absent)}. The verdict is recorded all the same, for later data.{self._hint(terms)}"
            )
        return spelled

    def _hint(self, typed: Sequence[str]) -> str:
        settings = self._workspace.settings
        if len(settings.speller.field_names) > 1 and any(map(settings.speller.unknown_field, typed)):
            return f" The fields are {listed(settings.speller.field_names)}."
        if settings.preset:
            return f" The {settings.preset} preset sees words alone, and no links, tags or symbols."
        patterns = listed(f"<{name}>" for name in (*PATTERN_KINDS, CAPITALS, "url:HOST", "invisible"))
        return f" The patterns are {patterns}." if any(term.startswith("<") for term in typed) else ""

    def terms(self) -> tuple[str, ...]:
        if not (terms := self.log.terms()):
            raise InputError(
                "The filter is empty. Mark terms as spurious with: despur mark TERM..., "
                "or use a method's outliers with --filter ncof."
            )
        return tuple(sorted(terms))

    def reach(self) -> dict[str, Any]:
        """The training rows of each judged term and of the whole filter, and the label balance without those."""
        corpus = self._workspace.corpus
        holders = {term: corpus.in_training(find(corpus.tokens, term).rows) for term in self.log.current()}
        touched = np.zeros(len(corpus), bool)
        for term in self.log.terms():
            touched[holders.get(term, [])] = True
        left = corpus.label_sizes - np.bincount(corpus.labels[touched], minlength=len(corpus.classes))
        return {
            "term_rows": {term: len(rows) for term, rows in holders.items()},
            "rows": int(touched.sum()),
            "share": float(touched.sum() / len(corpus.train)),
            "balance": {"before": self._shares(corpus.label_sizes), "after": self._shares(left)},
        }

    def preview(self, treatment: Treatment, count: int = 30) -> dict[str, Any]:
        """What a remedy would do to the training rows, with some of those that it changes."""
        corpus = self._workspace.corpus
        case = treatment.case(TrainingData.of(corpus, self._workspace.settings.seed))
        repair = treatment.repair(case)
        changed = np.flatnonzero(repair.changed_rows(case))
        shown = sample(changed, count)
        before, after = (
            zip(*rows.take(shown).texts.columns(), strict=True) for rows in (case.rows, repair.apply(case.rows))
        )
        examples = [
            {
                "row": int(corpus.train[row]) + 1,
                "label": corpus.classes[case.labels[row]],
                "weight": float(repair.weights[row]),
                "before": FIELD_BREAK.join(old),
                "after": FIELD_BREAK.join(new),
            }
            for row, old, new in zip(shown, before, after, strict=True)
        ]
        balance = self._shares(np.bincount(case.labels, repair.weights, len(corpus.classes)))
        return {
            "changed": len(changed),
            "removed": int((repair.weights == 0).sum()),
            "balance": balance,
            "examples": examples,
            "warnings": repair.warnings,
        }

    def _shares(self, counts: Array) -> dict[str, float]:
        return dict(zip(self._workspace.corpus.classes, (counts / max(counts.sum(), 1)).tolist(), strict=True))
