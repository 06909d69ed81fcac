"""Brings a workspace to today's format, just before something is written that an earlier despur would misread.

Format 2 adds to format 1: lines of the log have ids, trials have an id in their names, and git merges the log by union.
Format 3 adds complaints, production rows and a goal to the log, the folder fixes/, and recipes with a patch or a
threshold. Nothing is rewritten but the number, so two people who each upgrade their copy make the same change.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import Unusable
from .files import as_record, read_json, write_json

FORMAT = 3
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
