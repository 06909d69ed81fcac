"""The view of `despur set`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from despur.cli.session import Answer, Session
from despur.core.commands.set import SetRequest, all_sets, change_set, set_members
from despur.core.commands.suggest.advice import more_like
from despur.core.display import listed
from despur.core.report.corpus_figures import member_sheet
from despur.core.report.figures import Sheet
from despur.core.terms.sets import set_name

_MOST_MEMBERS = 100


def run(session: Session, request: SetRequest) -> Answer:
    """Change the set if that is asked, and show it, or else every set."""
    project = session.open(request)
    change_set(project, request)
    if request.remove or not request.name:
        return _every_set(all_sets(project))

    name = set_name(request.name)
    figures = set_members(project, name)
    alike = more_like(project, name) if request.more else []
    facts = {"name": name, "terms": all_sets(project)[name], "members": list(map(asdict, figures)), "more": alike}

    def view() -> Iterator[Any]:
        yield member_sheet(figures[:_MOST_MEMBERS], project.verdicts(), f"<set:{name}>")
        if request.more:
            yield f"More like these: {', '.join(alike)}"

    return Answer({"sets": [facts]}, view)


def _every_set(terms_by_set: dict[str, list[str]]) -> Answer:
    rows = [[f"<set:{name}>", f"{len(terms):,}", listed(terms, 10)] for name, terms in terms_by_set.items()]
    facts = {"sets": [{"name": name, "terms": terms} for name, terms in terms_by_set.items()]}
    return Answer(facts, lambda: [Sheet("", ["Set", ">Terms", "Members"], rows)])
