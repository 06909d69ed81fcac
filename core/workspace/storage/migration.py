"""Brings a workspace to today's format, just before something is written that an earlier despur would misread.

Format 2 adds to format 1: lines of the log have ids, trials have an id in their names, and git merges the log by union.
Format 3 adds complaints, production rows and a goal to the log, the folder fixes/, and recipes with a patch or a
threshold. Format 4 adds lines whose bounds and production rows add up, the folder production/, and the claims of a fix.
Nothing is rewritten but the number, so two people who each upgrade their copy make the same change.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from despur.core.errors import Unusable

from .disk import as_record, read_json, write_json

FORMAT = 4
SETTINGS_FILE = "despur.json"
_UNION = "verdicts.jsonl merge=union"


def upgrade(folder: Path) -> None:
    """The caller holds the lock."""
    attributes = folder / ".gitattributes"
    if _UNION not in (lines := attributes.read_text(errors="replace").splitlines() if attributes.exists() else []):
        attributes.write_text("\n".join([*lines, _UNION, ""]))
    with suppress(Unusable):
        stored = as_record(read_json(folder / SETTINGS_FILE), dict[str, Any])
        if as_record(stored.get("format"), int) < FORMAT:
            write_json(folder / SETTINGS_FILE, stored | {"format": FORMAT}, indent=2)


def upgraded_round(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a stored trial or fix in today's shape. Its file stays as it is."""
    if stored.get("proof"):
        return stored
    if goal := stored.get("goal"):
        stored = stored | {"goal": upgraded_goal(goal)}
    elif recommended := stored.get("recommended"):
        # Format 1 has only its recommendation, and before format 3 every remedy was one of the data.
        stored = stored | {"outcome": "repair", "leading": recommended, "exportable": recommended}
    arms = [arm | {"tests": arm.get("tests") or _harms_as_tests(arm)} for arm in stored.get("arms", ())]
    return stored | {"arms": arms}


def upgraded_goal(goal: dict[str, Any]) -> dict[str, Any]:
    """In format 3 a figure could stand for the goal's metric, and `sway` was a measure of reliance."""
    return goal | {"metric": goal.get("figure", "reliance").replace("sway", "reliance")}


def _harms_as_tests(arm: dict[str, Any]) -> list[dict[str, Any]]:
    """A remedy of format 2 has no tests, and only the figures that it made worse."""
    tests = []
    for harm in arm.get("harms", ()) if arm.get("role") == "remedy" else ():
        figures = ", ".join(
            f"{name.replace('_', ' ')} goes from {metric['mean'] - metric['change']:.1%} to {metric['mean']:.1%}"
            for name, metric in harm["metrics"].items()
        )
        tests.append(
            {
                "test": "harm",
                "term": harm["file"],
                "passed": False,
                "text": f"it does harm on {harm['file']}: {figures}",
            }
        )
    return tests
