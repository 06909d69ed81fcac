"""`despur mark`: gives terms a verdict, or takes it away."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

from despur.core.display import listed
from despur.core.errors import InputError, Option, require_choice, warn
from despur.core.repair.remedies.registry import REMEDIES, remedies_for_a_term
from despur.core.terms.parser import parse
from despur.core.terms.registry import pattern_spellings
from despur.core.terms.sets import TermSet
from despur.core.terms.term import SpanTerm
from despur.core.workspace.log.lines import SPURIOUS
from despur.core.workspace.project import Project
from despur.core.workspace.storage.settings import Settings

from .options import one_of
from .request import About, Request

NO_VERDICT = "none"

_LIKE_A_REGEX = re.compile(r"\[\w-\w[^\]]*\]|\\[dwsb]|\w\.[*+]\w|\(\?|\(\w+\|\w+")
_TERMS_HELP = f"A word, 'a phrase', 'stem*', or {one_of(pattern_spellings())} Put -- before one that starts with -."


@dataclass(frozen=True, kw_only=True)
class MarkRequest(Request):
    """Give a verdict to terms, as a user types them."""

    COMMAND: ClassVar[str] = "mark"

    terms: Annotated[tuple[str, ...], About(_TERMS_HELP, "TERM...", positional=True)]
    verdict: Annotated[str, About("spurious, genuine or unsure; none takes a verdict away.", "VERDICT", name="as")] = (
        SPURIOUS
    )
    note: Annotated[str | None, About("Why.", "TEXT")] = None
    group: Annotated[bool, About("Also judge the terms that are folded with them.")] = False
    remedy: Annotated[str | None, About("Their own remedy, for the remedy mixed.", "NAME")] = None


def record_verdicts(
    project: Project, terms: Sequence[str], verdict: str | None, note: str | None = None, remedy: str | None = None
) -> None:
    """Record a verdict for terms that are already in despur's spelling, or with None, take their verdicts away.

    A set that was only proposed becomes the user's own. A project that is narrowed to a label judges for that label.
    """
    workspace = project.workspace
    spellings = " ".join(terms)
    proposed = workspace.proposed_sets() if verdict and "<set:" in spellings else {}
    adopted_sets = {
        name: members
        for name, members in proposed.items()
        if f"<set:{name}>" in spellings and name not in workspace.verdicts.sets()
    }
    labels = []
    if project.view and len(workspace.corpus.task.views()) > 1:
        labels = [workspace.corpus.classes[project.view_number]]
    workspace.verdicts.record(terms, verdict, note, adopted_sets, remedy, labels)


def mark(project: Project, request: MarkRequest) -> list[str]:
    """Record the verdict, and return the terms as despur spells them. It is on the disk before the corpus is opened."""
    terms: Sequence[str] = request.terms
    if request.group:
        from .scan.ranking import with_folded

        terms = with_folded(project, terms)
    verdict = None if request.verdict == NO_VERDICT else request.verdict
    spelled = project.spell(terms)
    if verdict:
        require_known(project, terms)
    if request.remedy:
        _require_suitable_remedy(project, spelled, verdict, request.remedy)
    record_verdicts(project, spelled, verdict, request.note, request.remedy)
    if verdict:
        _warn_if_in_no_row(project, spelled, terms)
    return spelled


def _warn_if_in_no_row(project: Project, spelled: Sequence[str], typed: Sequence[str]) -> None:
    """Warn of terms that the corpus lacks, which may be typing errors."""
    try:
        absent = [term for term, rows in project.rows_of(spelled).items() if not len(rows)]
    except InputError:
        return
    if absent:
        hint = _hint(project.workspace.settings, typed)
        warn(
            f"In no row: {listed(absent)}. The verdict is recorded all the same, for a model or data that has it.{hint}"
        )


def require_known(project: Project, typed: Sequence[str]) -> None:
    """Refuse a set or a column that is not there, and a regular expression that lacks its brackets."""
    # Binding raises for an unknown set or column.
    project.workspace.bound(project.spell(typed))
    for term in typed:
        if "<" not in term and _LIKE_A_REGEX.search(term):
            raise InputError(f"'{term}' looks like a regular expression. Write it as '<re:{term}>'.")


def _require_suitable_remedy(project: Project, spellings: Sequence[str], verdict: str | None, remedy: str) -> None:
    """Raise unless the terms are spurious, and of a kind that the remedy can treat."""
    entry = REMEDIES[require_choice(remedy, remedies_for_a_term(), "remedy for a term")]
    if verdict != SPURIOUS:
        raise InputError("Only a spurious term has a remedy. Leave out ", Option("remedy"), ".")
    for spelling in project.workspace.bound(spellings):
        term = parse(project.workspace.settings.speller, spelling)
        lacks_spans = entry.needs_spans and not isinstance(term, SpanTerm)
        lacks_set = entry.needs_set and not isinstance(term, TermSet)
        if lacks_spans or lacks_set:
            needed = "a set" if entry.needs_set else "words in the text"
            raise InputError(f"{remedy} needs {needed}, and {spelling} is none.")


def _hint(settings: Settings, typed: Sequence[str]) -> str:
    """Return a sentence on why the terms may be in no row, after a space, or nothing."""
    if len(settings.speller.field_names) > 1 and any(map(settings.speller.unknown_field, typed)):
        return f" The fields are {listed(settings.speller.field_names)}."
    if settings.preset:
        return f" The {settings.preset} preset sees words alone, and no links, tags or symbols."
    if any(term.startswith("<") and not term.startswith(("<set:", "<style:")) for term in typed):
        return f" The patterns are {listed(pattern_spellings(), 30)}."
    return ""
