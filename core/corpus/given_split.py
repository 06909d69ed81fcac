"""A split that the user made: by test files, by the names of files or folders, or by a column."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from despur.core.arrays import Array, RowMask
from despur.core.errors import Message, Option
from despur.core.files.cells import label_key
from despur.core.files.discovery import SIDES, TEST, TRAIN, VALIDATION
from despur.core.files.parts import FilePart

from .split import Role

_ROLES = {TRAIN: Role.FIT, VALIDATION: Role.VALIDATION, TEST: Role.TEST}


def given_roles(parts: Sequence[FilePart], labelled: RowMask, keep_split: bool) -> tuple[Array | None, list[Message]]:
    """Each row's side, or None if there is no such split. Then remarks, if it was found unasked."""
    named = np.concatenate([_named_roles(part) for part in parts])
    asked = np.repeat([part.input.test for part in parts], [len(part.table) for part in parts])
    roles = np.where(asked, Role.TEST, named * keep_split).astype(np.uint8)
    if not (keep_split and named[~asked].any()):
        return roles if asked.any() else None, []
    by = f"the column {parts[0].split_column}" if parts[0].split_column else "the names of the files"
    if not (roles[labelled] == Role.TEST).any():
        if not (roles[labelled] == Role.VALIDATION).any():
            return None, [f"The test rows that {by} set apart have no labels, so a third of the others is held out."]
        roles[roles == Role.VALIDATION] = Role.TEST
        return roles, [f"Kept the split by {by}, with its validation rows as the test rows."]
    return roles, [(f"Kept the split by {by}. ", Option("split", "pooled"), " makes a new one.")]


def _named_roles(part: FilePart) -> Array:
    if part.input.split not in (None, TRAIN) or part.split_column not in part.table.columns:
        return np.full(len(part.table), _ROLES[part.input.split or TRAIN], np.uint8)
    cells = part.table.strings(str(part.split_column))
    values = pc.unique(cells)
    roles = [_ROLES[SIDES.get(label_key(own), TRAIN)] for own in values.to_pylist()]
    return np.array(roles, np.uint8)[pc.index_in(cells, values).to_numpy()]
