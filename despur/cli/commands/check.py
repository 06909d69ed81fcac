"""The view of `despur check`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from despur.cli.options import Details
from despur.cli.session import FAILED_CHECK, Answer, Session
from despur.cli.typed import given_order
from despur.cli.views import next_step, spaced
from despur.core.commands.check.command import run_check
from despur.core.commands.check.request import CheckRequest
from despur.core.proof.checks import CheckKind
from despur.core.report.check_figures import check_sheet, check_verdict
from despur.core.report.terminal import answer_texts

_AFTER_FAILURE = {
    CheckKind.DATA: ("trial", "find a way to repair the data"),
    CheckKind.VERDICT: ("scan", "see what has no verdict"),
}


def run(session: Session, request: CheckRequest, details: Details = False) -> Answer:
    """Show each test, and exit 1 unless all passed."""
    result = run_check(session.folder, _with_bounds_by_file(request, given_order()), session.caller())

    def view() -> Iterator[Any]:
        yield from answer_texts([check_verdict(result)])
        yield from spaced([check_sheet(result, details)])
        if failure := result.first_failure:
            command, purpose = _AFTER_FAILURE.get(failure.test, ("fix", "mend the model"))
            yield from next_step(session.command(command), purpose)

    return Answer(result.to_json(), view, 0 if result.passed else FAILED_CHECK)


def _with_bounds_by_file(request: CheckRequest, order: list[str]) -> CheckRequest:
    """Give each run of --eval options the run of --require options after it. Bounds before any file hold for all."""
    files = iter(request.evaluate)
    bounds = iter(request.require)
    everywhere: list[str] = []
    by_file: dict[Path, list[str]] = {}
    current_files: list[Path] = []
    previous = ""
    for name in (name for name in order if name in ("evaluate", "require")):
        if name == "evaluate":
            if previous == "require":
                current_files = []
            current_files.append(next(files))
        elif current_files:
            bound = next(bounds)
            for path in current_files:
                by_file.setdefault(path, []).append(bound)
        else:
            everywhere.append(next(bounds))
        previous = name
    return replace(request, require=tuple(everywhere), bounds_by_file=by_file)
