"""`despur filter`: lists, imports and exports the verdicts."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np

from despur.core.corpus.tokenizer import Tokenizer
from despur.core.display import unbound
from despur.core.terms.parser import canonical, parse
from despur.core.terms.sets import TermSet
from despur.core.terms.spelling import Speller
from despur.core.terms.term import Context
from despur.core.terms.word_lists import BUILT_IN, NAMES
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.log.lines import GENUINE, SPURIOUS
from despur.core.workspace.log.verdict_log import VERDICTS_FILE, VerdictLog
from despur.core.workspace.project import Project
from despur.core.workspace.workspace import Workspace, check_writable, make_folder, read_settings, settings_if_any

from .request import About, Request


@dataclass(frozen=True, kw_only=True)
class FilterRequest(Request):
    """List the verdicts, or move them from or to a file."""

    COMMAND: ClassVar[str] = "filter"

    source: Annotated[
        Path | None, About("Add the verdicts in a file, or a list of spurious terms.", "FILE", name="import")
    ] = None
    target: Annotated[
        Path | None,
        About("Write them as JSON Lines, or as .json, .csv or .tsv.", "FILE", name="export", is_output=True),
    ] = None


def reach(project: Project) -> dict[str, Any]:
    """The training rows of each judged term and of the whole filter, and the label balance without those."""
    corpus, judged = project.workspace.corpus, project.verdicts()
    holders = {term: corpus.in_training(rows) for term, rows in project.rows_of(list(judged)).items()}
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
    from despur.core.workspace.log.verdict_files import read_verdicts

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
    from despur.core.workspace.log.verdict_files import with_members, write_verdicts

    settings = settings_if_any(folder)
    (Workspace(folder, settings).check_output if settings else check_writable)(path)
    found, log = stored_verdicts(folder), VerdictLog(folder / VERDICTS_FILE)
    context, speller = (
        Context(None, log.sets(), log.terms(GENUINE)),
        settings.speller if settings else Speller(Tokenizer()),
    )
    write_verdicts(path, [replace(own, term=with_members(speller, own.term, context)) for own in found])
