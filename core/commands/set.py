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
        define_set(project, request.name, request.terms, request.file)


def all_sets(project: Project) -> dict[str, list[str]]:
    """Return the members of every set, by its name: the proposed sets, the user's own, and the built-in ones."""
    workspace = project.workspace
    rows = workspace.corpus.rows
    [spelling] = workspace.bound([f"<set:{NAMES}>"])
    names = cast(TermSet, term_of(rows, spelling))
    built_in = {name: list(terms) for name, terms in BUILT_IN.items()} | {NAMES: list(names.terms)}
    return workspace.proposed_sets() | workspace.verdicts.sets() | built_in


def set_members(project: Project, name: str) -> list[Member]:
    """Return the figures of each member of a set, including those that are judged genuine."""
    workspace = project.workspace
    corpus = workspace.corpus
    context = replace(workspace.context(), genuine=())
    term_set = parse(workspace.settings.speller, f"<set:{set_name(name)}>").bound(context)
    return member_figures(corpus, term_set)


def define_set(
    project: Project, name: str, terms: Sequence[str], file: Path | None = None, verdict: str | None = None
) -> str:
    """Define a set from some terms and those of a file, in place of any set of that name. Return its spelling."""
    from despur.core.workspace.log.verdict_files import read_verdicts

    name = set_name(name)
    if name in (*BUILT_IN, NAMES):
        raise InputError(
            f"'{name}' is a built-in set. Choose another name; your set can have <set:{name}> as a member."
        )
    terms_in_file = [entry.term for entry in read_verdicts(file)] if file else []
    member_spellings = project.spell([*terms, *terms_in_file])
    if not member_spellings:
        raise InputError(f"The set '{name}' would be empty. Give it at least one term.")
    _require_words(project, name, member_spellings)
    spelling = f"<set:{name}>"
    verdicts = [Verdict(spelling, verdict)] if verdict else []
    project.workspace.verdicts.record_all(verdicts, {name: member_spellings})
    return spelling


def _require_words(project: Project, name: str, member_spellings: list[str]) -> None:
    """Raise if a new set would hold anything but words in the text, whether directly or through another set."""
    speller = project.workspace.settings.speller
    known = project.workspace.context()
    context = Context(known.training_rows, {**known.sets, name: member_spellings})
    term_set = cast(TermSet, parse(speller, f"<set:{name}>").bound(context))
    terms = Filter([parse(speller, spelling) for spelling in term_set.terms])
    styles = [term for term in terms.self_editing if isinstance(term, StyleTerm)]
    if unfit := [*terms.without_spans, *styles]:
        raise InputError(f"{unfit[0].spelling} is not words in the text, so it cannot be in a set. Judge it by itself.")


def remove(project: Project, name: str) -> None:
    """Remove one of the user's sets, unless a verdict or another set still refers to it."""
    user_sets = project.workspace.verdicts.sets()
    name = set_name(name)
    require_choice(name, user_sets, "set of your own called")
    every_member = [member for terms in user_sets.values() for member in terms]
    for term in [*project.verdicts(), *every_member]:
        if f"<set:{name}>" in term:
            raise InputError(f"{term} still has a verdict, or is in a set. Take that away first.")
    project.workspace.verdicts.record_all([], {name: []})
