"""Verdicts: giving them, taking them back, moving them, and what they touch."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import RowNumbers
from ..corpus.tokenizer import Tokenizer
from ..display import listed, unbound
from ..errors import Command, InputError, Option, require_choice, warn
from ..features.feature import Context, SpanFeature
from ..features.filter import filter_of
from ..features.parser import canonical, parse
from ..features.registry import pattern_spellings
from ..features.sets import TermSet
from ..features.spelling import Speller
from ..features.word_lists import BUILT_IN, NAMES
from ..remedy.registry import REMEDIES, remedies_for_a_term
from ..services.staleness import warn_of_disputes
from ..workspace.ledger import Verdict
from ..workspace.log_lines import GENUINE, SPURIOUS
from ..workspace.settings import Settings
from ..workspace.verdicts import VERDICTS_FILE, VerdictLog
from ..workspace.workspace import Workspace, check_writable, make_folder, read_settings, settings_if_any
from .opening import OpenAudit

_LIKE_A_REGEX = re.compile(r"\[\w-\w[^\]]*\]|\\[dwsb]|\w\.[*+]\w|\(\?|\(\w+\|\w+")


def verdicts(audit: OpenAudit) -> dict[str, Verdict]:
    """By term. The same object is returned until something changes."""
    return audit.workspace.verdicts.current()


def spurious_terms(audit: OpenAudit) -> tuple[str, ...]:
    return tuple(sorted(audit.workspace.verdicts.terms()))


def require_filter(audit: OpenAudit) -> tuple[str, ...]:
    if not (terms := spurious_terms(audit)):
        raise InputError(
            "No term is marked spurious. Use a method's outliers with ",
            Option("filter", "ncof"),
            ", or to mark terms as spurious, ",
            Command("mark", "TERM..."),
        )
    warn_of_disputes(verdicts(audit).values())
    return audit.workspace.bound(terms)


def spell(audit: OpenAudit, terms: Sequence[str]) -> list[str]:
    return list(
        dict.fromkeys(audit.workspace.respelled(canonical(audit.workspace.settings.speller, term)) for term in terms)
    )


def record(
    audit: OpenAudit, terms: Sequence[str], verdict: str | None, note: str | None = None, remedy: str | None = None
) -> None:
    """For terms as despur itself spelled them. A set that was only proposed becomes the user's own."""
    workspace, spelled = audit.workspace, " ".join(terms)
    proposed = workspace.proposed_sets() if verdict and "<set:" in spelled else {}
    sets = {
        name: own
        for name, own in proposed.items()
        if f"<set:{name}>" in spelled and name not in workspace.verdicts.sets()
    }
    labels = (
        [workspace.corpus.classes[audit.view_number]] if audit.view and len(workspace.corpus.task.views()) > 1 else []
    )
    workspace.verdicts.record(terms, verdict, note, sets, remedy, labels)


def mark(
    audit: OpenAudit, terms: Sequence[str], verdict: str | None, note: str | None = None, remedy: str | None = None
) -> list[str]:
    """For terms as a user typed them. The verdict is on the disk before the corpus is even opened."""
    spelled = spell(audit, terms)
    if verdict:
        require_known(audit, terms)
    if remedy:
        require_fitting(audit, spelled, verdict, remedy)
    record(audit, spelled, verdict, note, remedy)
    absent = []
    with suppress(InputError):
        absent = [term for term, rows in rows_of(audit, spelled).items() if not len(rows)] if verdict else []
    if absent:
        hint = _hint(audit.workspace.settings, terms)
        warn(
            f"In no row: {listed(absent)}. The verdict is recorded all the same, for a model or data that has it.{hint}"
        )
    return spelled


def require_known(audit: OpenAudit, typed: Sequence[str]) -> None:
    """Refuses a set or a column that is not there, and a regular expression that lacks its brackets."""
    audit.workspace.bound(spell(audit, typed))
    if term := next((term for term in typed if "<" not in term and _LIKE_A_REGEX.search(term)), None):
        raise InputError(f"'{term}' looks like a regular expression. Write it as '<re:{term}>'.")


def require_fitting(audit: OpenAudit, terms: Sequence[str], verdict: str | None, remedy: str) -> None:
    """That the remedy can be the terms' own."""
    entry = REMEDIES[require_choice(remedy, remedies_for_a_term(), "remedy for a term")]
    if verdict != SPURIOUS:
        raise InputError("Only a spurious term has a remedy. Leave out ", Option("remedy"), ".")
    for term in audit.workspace.bound(terms):
        feature = parse(audit.workspace.settings.speller, term)
        if (entry.needs_spans and not isinstance(feature, SpanFeature)) or (
            entry.needs_set and not isinstance(feature, TermSet)
        ):
            raise InputError(
                f"{remedy} needs {'a set' if entry.needs_set else 'words in the text'}, and {term} is none."
            )


def undo(audit: OpenAudit) -> list[str]:
    """The terms of the change that was taken back."""
    return audit.workspace.verdicts.undo()


def reach(audit: OpenAudit) -> dict[str, Any]:
    """The training rows of each judged term and of the whole filter, and the label balance without those."""
    corpus, judged = audit.workspace.corpus, verdicts(audit)
    holders = {term: corpus.in_training(rows) for term, rows in rows_of(audit, list(judged)).items()}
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
    return list(
        VerdictLog(folder / VERDICTS_FILE, Workspace(folder, settings).respelled if settings else str)
        .current()
        .values()
    )


def import_verdicts(folder: Path, path: Path) -> list[Verdict]:
    from ..workspace.verdict_files import read_verdicts

    settings = settings_if_any(folder)
    speller = settings.speller if settings else Speller(Tokenizer())
    # Before an audit the fields of a pair are unknown, so what may name one is left as it is.
    found = [
        own
        if not settings and (":" in own.term or "<longer" in own.term)
        else replace(own, term=canonical(speller, own.term))
        for own in read_verdicts(path)
    ]
    spelled = (parse(speller, own) for verdict in found for own in re.findall(r"<set:[^<>]*=[^<>]*>", verdict.term))
    sets = {
        own.name: list(own.terms) for own in spelled if isinstance(own, TermSet) and own.name not in (*BUILT_IN, NAMES)
    }
    plain = [replace(own, term=unbound(own.term)) for own in found]
    make_folder(folder)
    (folder / VERDICTS_FILE).touch()
    if found:
        VerdictLog(folder / VERDICTS_FILE).record_all(plain, sets)
    return plain


def export_verdicts(folder: Path, path: Path) -> None:
    from ..workspace.verdict_files import with_members, write_verdicts

    settings = settings_if_any(folder)
    (Workspace(folder, settings).check_output if settings else check_writable)(path)
    found, log = stored_verdicts(folder), VerdictLog(folder / VERDICTS_FILE)
    context, speller = (
        Context(None, log.sets(), log.terms(GENUINE)),
        settings.speller if settings else Speller(Tokenizer()),
    )
    write_verdicts(path, [replace(own, term=with_members(speller, own.term, context)) for own in found])


def rows_of(audit: OpenAudit, terms: Sequence[str]) -> dict[str, RowNumbers]:
    rows = audit.workspace.corpus.rows
    return dict(zip(terms, filter_of(rows, audit.workspace.bound(terms)).rows_of_each(rows), strict=True))


def _hint(settings: Settings, typed: Sequence[str]) -> str:
    if len(settings.speller.field_names) > 1 and any(map(settings.speller.unknown_field, typed)):
        return f" The fields are {listed(settings.speller.field_names)}."
    if settings.preset:
        return f" The {settings.preset} preset sees words alone, and no links, tags or symbols."
    is_unknown = any(term.startswith("<") and not term.startswith(("<set:", "<style:")) for term in typed)
    return f" The patterns are {listed(pattern_spellings(), 30)}." * is_unknown


def suggested_among(audit: OpenAudit, terms: Iterable[str]) -> int:
    """How many of the terms are spurious only by suggestion."""
    return sum(own.suggested for term in terms if (own := verdicts(audit).get(unbound(term))))


def scopes(audit: OpenAudit, terms: Iterable[str]) -> dict[str, tuple[str, ...]]:
    return spurious_labels(verdicts(audit).values(), terms, audit.workspace.corpus.classes)


def spurious_labels(
    given: Iterable[Verdict], terms: Iterable[str], classes: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """For each of the terms whose verdict names labels, those that it is spurious for."""
    named = {unbound(own.term): own for own in given if own.by_label}
    return {
        term: tuple(name for name in classes if own.for_label(name) == SPURIOUS)
        for term in terms
        if (own := named.get(unbound(term)))
    }
