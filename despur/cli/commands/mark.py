"""The view of `despur mark`."""

from despur.cli.session import Answer, Session
from despur.core.commands.mark import NO_VERDICT, MarkRequest, mark
from despur.core.display import counted, listed


def run(session: Session, request: MarkRequest) -> Answer:
    """Record the verdict, and say how many terms are now spurious."""
    project = session.open(request)
    terms = mark(project, request)
    verdicts = project.verdicts()

    done = "Took the verdict from" if request.verdict == NO_VERDICT else f"Marked as {request.verdict}:"
    count = len(project.spurious_terms())
    in_all = f"In all, {counted(count, 'term')} {'is' if count == 1 else 'are'} marked spurious."
    facts = {"verdicts": [verdicts[term].to_json() for term in terms if term in verdicts]}
    return Answer(facts, lambda: [f"{done} {listed(terms, 30)}. {in_all}"])
