"""`despur filter`: lists, imports and exports the verdicts."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np

from despur.core.corpus.tokenizer import Tokenizer
from despur.core.display import unbound
from despur.core.find.coverage import Coverage
from despur.core.terms.parser import canonical, parse
from despur.core.terms.sets import TermSet
from despur.core.terms.spelling import Speller
from despur.core.terms.term import Context
from despur.core.terms.word_lists import BUILT_IN, NAMES
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.log.lines import GENUINE, SPURIOUS
from despur.core.workspace.log.verdict_log import VERDICTS_FILE, VerdictLog
from despur.core.workspace.project import Project
from despur.core.workspace.storage.settings import Settings
from despur.core.workspace.workspace import Workspace, check_writable, make_folder, read_settings, settings_if_any

from .request import About, Request

_SET_WITH_MEMBERS = re.compile(r"<set:[^<>]*=[^<>]*>")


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


def verdict_coverage(project: Project) -> Coverage:
    """Count the training rows of each judged term and of all spurious ones, with the label balance without those."""
    corpus = project.workspace.corpus
    verdicts = project.verdicts()
    holders = {term: corpus.in_training(rows) for term, rows in project.rows_of(list(verdicts)).items()}
    has_spurious_term = np.zeros(len(corpus), bool)
    for term, verdict in verdicts.items():
        if verdict.verdict == SPURIOUS:
            has_spurious_term[holders[term]] = True
    sizes_without = corpus.label_sizes - corpus.task.sizes(np.flatnonzero(has_spurious_term))
    return Coverage(
        rows_by_term={term: len(rows) for term, rows in holders.items()},
        rows=int(has_spurious_term.sum()),
        share=float(has_spurious_term.sum() / len(corpus.train)),
        label_shares=corpus.shares_of(corpus.label_sizes),
        label_shares_without=corpus.shares_of(sizes_without),
    )


def stored_verdicts(folder: Path) -> list[Verdict]:
    """Return the verdicts of a workspace. It needs no audit, so that a CI job can start from a file of verdicts."""
    path = folder / VERDICTS_FILE
    settings = settings_if_any(folder) if path.exists() else read_settings(folder)
    respelled = Workspace(folder, settings).respelled if settings else str
    return list(VerdictLog(path, respelled).current().values())


def import_verdicts(folder: Path, path: Path) -> list[Verdict]:
    """Record the verdicts of a file, and the sets that it spells out. Return those verdicts."""
    from despur.core.workspace.log.verdict_files import read_verdicts

    settings = settings_if_any(folder)
    speller = _speller_of(settings)
    verdicts = []
    for verdict in read_verdicts(path):
        # Before an audit the fields of a pair are unknown, so what may name one is left as it is.
        may_name_a_field = ":" in verdict.term or "<longer" in verdict.term
        if may_name_a_field and not settings:
            verdicts.append(verdict)
        else:
            verdicts.append(replace(verdict, term=canonical(speller, verdict.term)))
    sets = _sets_in(verdicts, speller)
    without_members = [replace(verdict, term=unbound(verdict.term)) for verdict in verdicts]

    make_folder(folder)
    (folder / VERDICTS_FILE).touch()
    if verdicts:
        VerdictLog(folder / VERDICTS_FILE).record_all(without_members, sets)
    return without_members


def export_verdicts(folder: Path, path: Path) -> None:
    """Write the verdicts to a file, with the members of each set spelled out."""
    from despur.core.workspace.log.verdict_files import with_members, write_verdicts

    settings = settings_if_any(folder)
    if settings:
        Workspace(folder, settings).check_output(path)
    else:
        check_writable(path)
    verdicts = stored_verdicts(folder)
    log = VerdictLog(folder / VERDICTS_FILE)
    context = Context(None, log.sets(), log.terms(GENUINE))
    speller = _speller_of(settings)
    write_verdicts(path, [replace(verdict, term=with_members(speller, verdict.term, context)) for verdict in verdicts])


def _speller_of(settings: Settings | None) -> Speller:
    return settings.speller if settings else Speller(Tokenizer())


def _sets_in(verdicts: list[Verdict], speller: Speller) -> dict[str, list[str]]:
    """Return the members of each set that the verdicts spell out, apart from the built-in sets."""
    sets = {}
    for verdict in verdicts:
        for spelling in _SET_WITH_MEMBERS.findall(verdict.term):
            term = parse(speller, spelling)
            if isinstance(term, TermSet) and term.name not in (*BUILT_IN, NAMES):
                sets[term.name] = list(term.terms)
    return sets
