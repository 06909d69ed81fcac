"""The result of `check` in a sentence and a table."""

from collections.abc import Mapping
from typing import Any

from ..display import counted, shortened
from .figures import Cell, Sheet

_MOST_ROWS = 15


def check_view(result: Mapping[str, Any], details: bool = False) -> list[str | Sheet]:
    """Return the verdict and a table. Failures come first, and then the tests that could not be made."""
    checks = sorted(result["checks"], key=lambda check: (check["passed"], check["made"] == check["passed"]))
    failed = sum(check["made"] and not check["passed"] for check in checks)
    unmade = sum(not check["made"] and not check["passed"] for check in checks)
    subjects = [f"{result['rows']:,} rows"] if result["rows"] else []
    subjects += [f"the model {result['model']}"] if result["model"] else []
    problems = [f"{failed} of {counted(len(checks), 'check')} failed"] if failed else []
    problems += [f"{counted(unmade, 'test')} could not be made"] if unmade else []
    line = f"Failed: {', and '.join(problems)}" if problems else "Passed"
    line += f", on {' and '.join(subjects)}." if subjects else "."
    if problems:
        line += f" First, {shortened(checks[0]['term'], 30)}: {shortened(checks[0]['text'], 200)}."
    shown = checks if details else checks[: max(_MOST_ROWS, failed + unmade)]
    rows = [
        [
            _mark(check),
            check["test"],
            shortened(check["term"].replace("_", " ") if check["test"] == "goal" else check["term"], 30),
            check["text"],
        ]
        for check in shown
    ]
    caption = f"{len(checks) - len(shown):,} more are in the details." * (len(shown) < len(checks))
    return [line, "", Sheet("", ["", "Test", "Of", "Finding"], rows, caption, wraps=True)] if rows else [line]


def _mark(check: Mapping[str, Any]) -> Cell:
    if not check["passed"]:
        return Cell("FAIL" if check["made"] else "NOT MADE", "bad")
    return (
        Cell("not made", "faint")
        if not check["made"]
        else Cell("noted")
        if check.get("noted")
        else Cell("pass", "good")
    )
