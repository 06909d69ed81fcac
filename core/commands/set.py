"""`despur set`: lists and defines sets, which are terms that are ranked, judged and repaired as one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, ClassVar, cast

from despur.core.errors import InputError, require_choice
from despur.core.find.evidence import Member, member_figures
from despur.core.terms.filter import Filter
from despur.core.terms.parser import parse, term_of
from despur.core.terms.sets import TermSet, set_name
from despur.core.terms.term import Context, StyleTerm
from despur.core.terms.word_lists import BUILT_IN, NAMES
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.project import Project

from .request import About, Request


@dataclass(frozen=True, kw_only=True)
class SetRequest(Request):
    """List the sets, or show, define or remove one."""

    COMMAND: ClassVar[str] = "set"

    name: Annotated[str | None, About("Without one, lists the sets.", "NAME", positional=True)] = None
    terms: Annotated[tuple[str, ...], About("Its members. Without any, shows them.", "TERM...", positional=True)] = ()
    file: Annotated[Path | None, About("Its members, one a line.", "FILE", name="from")] = None
    remove: Annotated[bool, About("Remove the set.")] = False
    more: Annotated[bool, About("List words of the corpus that are like its members.")] = False


def change_set(project: Project, request: SetRequest) -> None:
    """Define or remove the set, if the request asks for either."""
    if request.name and request.remove:
        remove(project, request.name)
    elif request.name and (request.terms or request.file):
        define(project, request.name, request.terms, request.file)


def sets(project: Project) -> dict[str, list[str]]:
    """Those that were proposed, the user's own, and the built-in ones."""
    names = term_of(project.workspace.corpus.rows, project.workspace.bound([f"<set:{NAMES}>"])[0])
    return (
        project.workspace.proposed_sets()
        | project.workspace.verdicts.sets()
        | {name: list(own) for name, own in BUILT_IN.items()}
        | {NAMES: list(cast(TermSet, names).terms)}
    )


def members(project: Project, name: str) -> list[Member]:
    """With those that are judged genuine."""
    corpus, context = project.workspace.corpus, replace(project.workspace.context(), genuine=())
    return member_figures(corpus, parse(project.workspace.settings.speller, f"<set:{set_name(name)}>").bound(context))


def define(
    project: Project, name: str, terms: Sequence[str], file: Path | None = None, verdict: str | None = None
) -> str:
    """In place of any set of that name. Returns its spelling."""
    from despur.core.workspace.log.verdict_files import read_verdicts

    workspace, name = project.workspace, set_name(name)
    if name in (*BUILT_IN, NAMES):
        raise InputError(
            f"'{name}' is a built-in set. Choose another name; your set can have <set:{name}> as a member."
        )
    spelled = project.spell([*terms, *(own.term for own in (read_verdicts(file) if file else ()))])
    if not spelled:
        raise InputError(f"The set '{name}' would be empty. Give it at least one term.")
    context = Context(workspace.context().training_rows, {**workspace.context().sets, name: spelled})
    bound = cast(TermSet, parse(workspace.settings.speller, term := f"<set:{name}>").bound(context))
    features = Filter([parse(workspace.settings.speller, own) for own in bound.terms])
    if odd := [*features.without_spans, *(own for own in features.self_editing if isinstance(own, StyleTerm))]:
        raise InputError(f"{odd[0].spelling} is not words in the text, so it cannot be in a set. Judge it by itself.")
    workspace.verdicts.record_all([Verdict(term, verdict)] if verdict else [], {name: spelled})
    return term


def remove(project: Project, name: str) -> None:
    own, term = project.workspace.verdicts.sets(), f"<set:{set_name(name)}>"
    require_choice(set_name(name), own, "set of your own called")
    if users := [
        user for user in [*project.verdicts(), *(member for terms in own.values() for member in terms)] if term in user
    ]:
        raise InputError(f"{users[0]} still has a verdict, or is in a set. Take that away first.")
    project.workspace.verdicts.record_all([], {set_name(name): []})
