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
    """Return each row's role, or None if the input has no split, and notes on a split that was found unasked.

    Test files always count. A split by names or by a column counts only with `keep_split`.
    """
    named_roles = np.concatenate([_named_roles(part) for part in parts])
    in_test_file = np.repeat([part.input.test for part in parts], [len(part.table) for part in parts])
    roles = np.where(in_test_file, Role.TEST, named_roles if keep_split else Role.FIT).astype(np.uint8)
    has_named_split = keep_split and (named_roles[~in_test_file] != Role.FIT).any()
    if not has_named_split:
        return (roles if in_test_file.any() else None), []

    origin = f"the column {parts[0].split_column}" if parts[0].split_column else "the names of the files"
    if (roles[labelled] == Role.TEST).any():
        return roles, [(f"Kept the split by {origin}. ", Option("split", "pooled"), " makes a new one.")]
    if (roles[labelled] == Role.VALIDATION).any():
        roles[roles == Role.VALIDATION] = Role.TEST
        return roles, [f"Kept the split by {origin}, with its validation rows as the test rows."]
    return None, [f"The test rows that {origin} set apart have no labels, so a third of the others is held out."]


def _named_roles(part: FilePart) -> Array:
    """Return the role of each row of a file, by the file's name or else by its split column."""
    if part.input.split not in (None, TRAIN) or part.split_column not in part.table.columns:
        return np.full(len(part.table), _ROLES[part.input.split or TRAIN], np.uint8)
    cells = part.table.strings(str(part.split_column))
    values = pc.unique(cells)
    roles = [_ROLES[SIDES.get(label_key(value), TRAIN)] for value in values.to_pylist()]
    return np.array(roles, np.uint8)[pc.index_in(cells, values).to_numpy()]
