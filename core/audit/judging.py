"""Verdicts: giving them, taking them back, moving them, and what they touch."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import RowNumbers
from ..corpus.corpus import Corpus
from ..corpus.tokenizer import Tokenizer
from ..display import listed
from ..errors import Command, InputError, Option, warn
from ..features.filter import filter_of
from ..features.parser import canonical
from ..features.registry import pattern_spellings
from ..features.spelling import Speller
from ..workspace.ledger import Verdict
from ..workspace.log_lines import SPURIOUS
from ..workspace.settings import Settings
from ..workspace.verdicts import VERDICTS_FILE, VerdictLog
from ..workspace.workspace import Workspace, check_writable, make_folder, read_settings, settings_if_any
from .opening import OpenAudit
from .staleness import warn_of_disputes


def verdicts(audit: OpenAudit) -> dict[str, Verdict]:
    """By term. The same object is returned until something changes."""
    return audit.workspace.verdicts.current()


def spurious_terms(audit: OpenAudit) -> tuple[str, ...]:
    return tuple(sorted(audit.workspace.verdicts.terms()))


def require_filter(audit: OpenAudit) -> tuple[str, ...]:
    if not (terms := spurious_terms(audit)):
        raise InputError(
            "The filter is empty. Use a method's outliers with ",
            Option("filter", "ncof"),
            ", or to mark terms as spurious, ",
            Command("mark", "TERM..."),
        )
    warn_of_disputes(verdicts(audit).values())
    return terms


def spell(audit: OpenAudit, terms: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(canonical(audit.workspace.settings.speller, term) for term in terms))


def record(audit: OpenAudit, terms: Sequence[str], verdict: str | None, note: str | None = None) -> None:
    """For terms as despur itself spelled them."""
    audit.workspace.verdicts.record(terms, verdict, note)


def mark(audit: OpenAudit, terms: Sequence[str], verdict: str | None, note: str | None = None) -> list[str]:
    """For terms as a user typed them. The verdict is on the disk before the corpus is even opened."""
    spelled = spell(audit, terms)
    record(audit, spelled, verdict, note)
    absent = []
    with suppress(InputError):
        absent = (
            [term for term, rows in _rows_of(audit.workspace.corpus, spelled).items() if not len(rows)]
            if verdict
            else []
        )
    if absent:
        hint = _hint(audit.workspace.settings, terms)
        warn(f"In no row: {listed(absent)}. The verdict is recorded all the same, for later data.{hint}")
    return spelled


def undo(audit: OpenAudit) -> list[str]:
    """The terms of the change that was taken back."""
    return audit.workspace.verdicts.undo()


def reach(audit: OpenAudit) -> dict[str, Any]:
    """The training rows of each judged term and of the whole filter, and the label balance without those."""
    corpus, judged = audit.workspace.corpus, verdicts(audit)
    holders = {term: corpus.in_training(rows) for term, rows in _rows_of(corpus, list(judged)).items()}
    touched = np.zeros(len(corpus), bool)
    for term in (term for term, own in judged.items() if own.verdict == SPURIOUS):
        touched[holders[term]] = True
    left = corpus.label_sizes - corpus.task.sizes(np.flatnonzero(touched))
    return {
        "term_rows": {term: len(rows) for term, rows in holders.items()},
        "rows": int(touched.sum()),
        "share": float(touched.sum() / len(corpus.train)),
        "balance": {"before": corpus.shares_of(corpus.label_sizes), "after": corpus.shares_of(left)},
    }


def stored_verdicts(folder: Path) -> list[Verdict]:
    """They are listed even where there is no audit, so that a CI job can start from a file of verdicts."""
    settings = settings_if_any(folder) if (folder / VERDICTS_FILE).exists() else read_settings(folder)
    return list(VerdictLog(folder / VERDICTS_FILE, settings.respelled if settings else str).current().values())


def import_verdicts(folder: Path, path: Path) -> list[Verdict]:
    from ..workspace.verdict_files import read_verdicts

    settings = settings_if_any(folder)
    speller = settings.speller if settings else Speller(Tokenizer())
    # Before an audit the fields of a pair are unknown, so what may name one is left as it is.
    found = [
        own if not settings and ":" in own.term else replace(own, term=canonical(speller, own.term))
        for own in read_verdicts(path)
    ]
    make_folder(folder)
    (folder / VERDICTS_FILE).touch()
    if found:
        VerdictLog(folder / VERDICTS_FILE).record_all(found)
    return found


def export_verdicts(folder: Path, path: Path) -> None:
    from ..workspace.verdict_files import write_verdicts

    settings = settings_if_any(folder)
    (Workspace(folder, settings).check_output if settings else check_writable)(path)
    write_verdicts(path, stored_verdicts(folder))


def _rows_of(corpus: Corpus, terms: Sequence[str]) -> dict[str, RowNumbers]:
    return dict(zip(terms, filter_of(corpus.rows, terms).rows_of_each(corpus.rows), strict=True))


def _hint(settings: Settings, typed: Sequence[str]) -> str:
    if len(settings.speller.field_names) > 1 and any(map(settings.speller.unknown_field, typed)):
        return f" The fields are {listed(settings.speller.field_names)}."
    if settings.preset:
        return f" The {settings.preset} preset sees words alone, and no links, tags or symbols."
    return (
        f" The patterns are {listed(pattern_spellings(), 30)}." if any(term.startswith("<") for term in typed) else ""
    )
