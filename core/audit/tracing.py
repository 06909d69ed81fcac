"""Starts from a complaint: rows that the model gets wrong."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..corpus.rows import Rows
from ..corpus.texts import Texts
from ..detect.blame import Cause, blame
from ..display import counted, listed
from ..errors import InputError
from ..explain.relevance import affordable, explain_rows
from ..formats.options import Input
from ..services.further_files import Scoring, read_further
from .opening import OpenAudit

_SECONDS = 30


@dataclass(frozen=True)
class Trace:
    causes: list[Cause]
    note: str
    texts: dict[int, str]
    """Of the training rows that taught them."""

    def to_json(self) -> dict[str, Any]:
        candidates = [
            own.candidate.to_json()
            | {
                "errors": own.errors,
                "fixed": own.fixed,
                "taught_by": [{"row": row, "text": self.texts[row]} for row in own.taught_by],
            }
            for own in self.causes
        ]
        return {"method": "errors", "candidates": candidates, "note": self.note}


def trace(
    audit: OpenAudit,
    what: Path | Sequence[str],
    scoring: Scoring | None = None,
    model: str | None = None,
    top: int | None = None,
) -> Trace:
    """Of a file with labels, the rows that the model gets wrong. Any other rows are taken to be wrong."""
    workspace, corpus, name = audit.workspace, audit.workspace.corpus, audit.models.resolve(model)
    loaded, method, fields = audit.models.get(name), audit.models.method_of(name), corpus.texts.fields
    if isinstance(what, Path):
        file = read_further(workspace, Input(what), scoring or Scoring(), needs_labels=False)
        rows = file.rows
        wrong = np.arange(len(rows)) if file.task is None else np.flatnonzero(~file.task.is_right(loaded.predict(rows)))
    elif len(what) % len(fields):
        raise InputError(f"Give one text for each field ({listed(fields)}).")
    else:
        rows = Rows.of(Texts.of(what, fields), workspace.settings.tokenizer)
        wrong = np.arange(len(rows))
    if not len(wrong):
        return Trace([], "The model gets none of these rows wrong.", {})
    chosen = rows.take(affordable(loaded, wrong, rows.tokens.lengths, _SECONDS, method))
    explained = explain_rows(loaded, chosen, method)
    causes = blame(corpus, loaded, chosen, explained)[: top or 15]
    said = listed(
        f"{count:,} as {corpus.classes[label]}" for label, count in Counter(explained.targets.tolist()).most_common()
    )
    texts = {row: " ".join(corpus.texts.take(np.array([row - 1])).cells()) for own in causes for row in own.taught_by}
    return Trace(causes, f"From {counted(len(chosen), 'wrong row')}, which the model takes: {said}.", texts)
