"""Brings a workspace to today's format, just before something is written that an earlier despur would misread.

Format 2 adds to format 1: lines of the log have ids, trials have an id in their names, and git merges the log by union.
Format 3 adds complaints, production rows and a goal to the log, the folder fixes/, and recipes with a patch or a
threshold. Format 4 adds lines whose bounds and production rows add up, the folder production/, and the claims of a fix.
Nothing is rewritten but the number, so two people who each upgrade their copy make the same change.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from despur.core.corpus.account import Container
from despur.core.errors import Unusable

from .disk import as_record, read_json, write_json

FORMAT = 4
SETTINGS_FILE = "despur.json"
_MERGE_BY_UNION = "verdicts.jsonl merge=union"


def upgrade(folder: Path) -> None:
    """Give a workspace the current format number, and tell git to merge its log by union. The caller holds the lock."""
    attributes = folder / ".gitattributes"
    lines = attributes.read_text(errors="replace").splitlines() if attributes.exists() else []
    if _MERGE_BY_UNION not in lines:
        attributes.write_text("\n".join([*lines, _MERGE_BY_UNION, ""]))
    with suppress(Unusable):
        stored = as_record(read_json(folder / SETTINGS_FILE), dict[str, Any])
        if as_record(stored.get("format"), int) < FORMAT:
            write_json(folder / SETTINGS_FILE, stored | {"format": FORMAT}, indent=2)


def upgraded_account(stored: Any) -> dict[str, Any]:
    """Return the account of an audit in the current shape, or raise `Unusable`.

    Before format 4, only the words on how a file was read said what it came in.
    """
    account = as_record(stored, dict[str, Any])
    files = as_record(account.get("files"), list[dict[str, Any]])
    return account | {"files": [{"container": _container_named_in(str(file.get("form"))), **file} for file in files]}


def _container_named_in(form: str) -> Container:
    if "folder" in form or "labelled by its name" in form:
        return Container.FOLDER
    return {"workbook": Container.WORKBOOK, "Parquet": Container.PARQUET}.get(form.partition(",")[0], Container.OTHER)


def upgraded_round(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a stored trial or fix in the current shape. Its file stays as it is."""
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
    """Return a goal of format 3 in the current shape.

    There a figure could stand for the goal's metric, and `sway` was a measure of reliance.
    """
    metric = goal.get("figure", "reliance").replace("sway", "reliance")
    return goal | {"metric": metric}


def _harms_as_tests(arm: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a failed test for each file that a remedy of format 2 did harm on. That format has no tests."""
    if arm.get("role") != "remedy":
        return []
    tests = []
    for harm in arm.get("harms", ()):
        changes = ", ".join(_describe_change(name, metric) for name, metric in harm["metrics"].items())
        text = f"it does harm on {harm['file']}: {changes}"
        tests.append({"test": "harm", "term": harm["file"], "passed": False, "text": text})
    return tests


def _describe_change(name: str, metric: dict[str, float]) -> str:
    before = metric["mean"] - metric["change"]
    return f"{name.replace('_', ' ')} goes from {before:.1%} to {metric['mean']:.1%}"
