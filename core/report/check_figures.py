"""The result of `check` in a sentence and a table."""

from despur.core.display import counted, shortened
from despur.core.proof.check_result import CheckResult
from despur.core.proof.checks import Check, CheckKind

from .figures import Cell, Sheet

# Without details, the table is cut at this many tests, unless more than that did not pass.
_MAX_ROWS = 15


def check_verdict(result: CheckResult) -> str:
    """Return whether the check passed, on what, and its first problem."""
    checks = _worst_first(result)
    failed = sum(check.made and not check.passed for check in checks)
    unmade = sum(not check.made and not check.passed for check in checks)
    problems = []
    if failed:
        problems.append(f"{failed} of {counted(len(checks), 'check')} failed")
    if unmade:
        problems.append(f"{counted(unmade, 'test')} could not be made")
    subjects = []
    if result.rows:
        subjects.append(f"{result.rows:,} rows")
    if result.model:
        subjects.append(f"the model {result.model}")

    verdict = f"Failed: {', and '.join(problems)}" if problems else "Passed"
    verdict += f", on {' and '.join(subjects)}." if subjects else "."
    if problems:
        verdict += f" First, {shortened(checks[0].term, 30)}: {shortened(checks[0].text, 200)}."
    return verdict


def check_sheet(result: CheckResult, details: bool = False) -> Sheet:
    """Return a table of the tests. Without `details`, some of those that passed may be left out."""
    checks = _worst_first(result)
    not_passed = sum(not check.passed for check in checks)
    shown = checks if details else checks[: max(_MAX_ROWS, not_passed)]
    rows = [[_mark(check), check.test, _subject(check), check.text] for check in shown]
    left_out = len(checks) - len(shown)
    caption = f"{left_out:,} more are in the details." if left_out else ""
    return Sheet("", ["", "Test", "Of", "Finding"], rows, caption, wraps=True)


def _worst_first(result: CheckResult) -> list[Check]:
    """Return the failures, then the tests that could not be made, then the notes, and last what passed."""
    return sorted(result.checks, key=lambda check: (check.passed, check.made == check.passed))


def _subject(check: Check) -> str:
    """Return what a test is of. That of the goal is the name of a metric."""
    return shortened(check.term.replace("_", " ") if check.test == CheckKind.GOAL else check.term, 30)


def _mark(check: Check) -> Cell:
    """Return the word for a test's outcome."""
    if not check.passed:
        return Cell("FAIL" if check.made else "NOT MADE", "bad")
    if not check.made:
        return Cell("not made", "faint")
    return Cell("noted") if check.facts.get("noted") else Cell("pass", "good")
