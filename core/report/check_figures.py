"""The result of `check` in a sentence and a table."""

from collections.abc import Mapping
from typing import Any

from ..display import counted, shortened
from .figures import Cell, Sheet

_MOST_ROWS = 15


def check_view(result: Mapping[str, Any], details: bool = False) -> list[str | Sheet]:
    """Failures come first, and then the tests that were not made."""
    checks = sorted(result["checks"], key=lambda check: (check["passed"], check["made"]))
    failed, unmade = (sum(not check[name] for check in checks) for name in ("passed", "made"))
    subjects = [f"{result['rows']:,} rows"] * bool(result["rows"]) + [f"the model {result['model']}"] * bool(
        result["model"]
    )
    verdict = f"Failed: {failed} of {counted(len(checks), 'check')} failed" if failed else "Passed"
    line = f"{verdict}, on {' and '.join(subjects)}." + f" {counted(unmade, 'test')} could not be made." * bool(unmade)
    line += f" First, {shortened(checks[0]['term'], 30)}: {shortened(checks[0]['text'], 200)}." if failed else ""
    shown = checks if details else checks[: max(_MOST_ROWS, failed)]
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
        return Cell("FAIL", "bad")
    return (
        Cell("not made", "faint")
        if not check["made"]
        else Cell("noted")
        if check.get("noted")
        else Cell("pass", "good")
    )
