"""Sets: terms that are ranked, judged and repaired as one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from ..detect.evidence import Member, member_figures
from ..errors import InputError, require_choice
from ..features.feature import Context, StyleFeature
from ..features.filter import Filter
from ..features.parser import feature_of, parse
from ..features.sets import TermSet, set_name
from ..features.word_lists import BUILT_IN, NAMES
from ..workspace.ledger import Verdict
from .judging import spell, verdicts
from .opening import OpenAudit


def sets(audit: OpenAudit) -> dict[str, list[str]]:
    """Those that were proposed, the user's own, and the built-in ones."""
    names = feature_of(audit.workspace.corpus.rows, audit.workspace.bound([f"<set:{NAMES}>"])[0])
    return (
        audit.workspace.proposed_sets()
        | audit.workspace.verdicts.sets()
        | {name: list(own) for name, own in BUILT_IN.items()}
        | {NAMES: list(cast(TermSet, names).terms)}
    )


def members(audit: OpenAudit, name: str) -> list[Member]:
    """With those that are judged genuine."""
    corpus, context = audit.workspace.corpus, replace(audit.workspace.context(), genuine=())
    return member_figures(corpus, parse(audit.workspace.settings.speller, f"<set:{set_name(name)}>").bound(context))


def define(
    audit: OpenAudit, name: str, terms: Sequence[str], file: Path | None = None, verdict: str | None = None
) -> str:
    """In place of any set of that name. Returns its spelling."""
    from ..workspace.verdict_files import read_verdicts

    workspace, name = audit.workspace, set_name(name)
    if name in (*BUILT_IN, NAMES):
        raise InputError(
            f"'{name}' is a built-in set. Choose another name; your set can have <set:{name}> as a member."
        )
    spelled = spell(audit, [*terms, *(own.term for own in (read_verdicts(file) if file else ()))])
    if not spelled:
        raise InputError(f"The set '{name}' would be empty. Give it at least one term.")
    context = Context(workspace.context().training_rows, {**workspace.context().sets, name: spelled})
    bound = cast(TermSet, parse(workspace.settings.speller, term := f"<set:{name}>").bound(context))
    features = Filter([parse(workspace.settings.speller, own) for own in bound.terms])
    if odd := [*features.without_spans, *(own for own in features.self_editing if isinstance(own, StyleFeature))]:
        raise InputError(f"{odd[0].spelling} is not words in the text, so it cannot be in a set. Judge it by itself.")
    workspace.verdicts.record_all([Verdict(term, verdict)] if verdict else [], {name: spelled})
    return term


def remove(audit: OpenAudit, name: str) -> None:
    own, term = audit.workspace.verdicts.sets(), f"<set:{set_name(name)}>"
    require_choice(set_name(name), own, "set of your own called")
    if users := [
        user for user in [*verdicts(audit), *(member for terms in own.values() for member in terms)] if term in user
    ]:
        raise InputError(f"{users[0]} still has a verdict, or is in a set. Take that away first.")
    audit.workspace.verdicts.record_all([], {set_name(name): []})
