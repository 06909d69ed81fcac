"""Tells a label that the model lacks from a typo, and from another name for a label that it has."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from despur.core.display import counted
from despur.core.errors import InputError, Option, warn
from despur.core.files.cells import label_key

from .label_pairs import unpaired

# A label is taken for a typo if this share of its letters matches a known one.
_ALIKE = 0.8
# On fewer rows, a label that looks like another is a slip of the hand, and so is a third label beside two.
_ROWS_TO_BE_MEANT = 5
# RowSelection this many labels or fewer, a file is expected to have every one.
FEW_LABELS = 10


def new_labels_among(source: str, counts: Mapping[str, int], known: Sequence[str]) -> list[str]:
    """Return the labels of some rows that are not known. `counts` has the rows of each, known or not."""
    by_key = {label_key(label): label for label in known}
    present = {label_key(label) for label in counts} & by_key.keys()
    unknown = [label for label in counts if label_key(label) not in by_key]
    for label in unknown:
        for lookalike in get_close_matches(label_key(label), by_key, 1, _ALIKE):
            if counts[label] < _ROWS_TO_BE_MEANT or lookalike not in present:
                raise InputError(
                    f"The label '{label}' of {source} ({counted(counts[label], 'row')}) is likely a typo for "
                    f"'{by_key[lookalike]}'. Correct it, or pair the two with ",
                    Option("label_map", f"{by_key[lookalike]}={label}"),
                    ".",
                )
            warn(f"'{label}' is taken for a new label, though it looks like '{by_key[lookalike]}'. Is it a typo?")
    if len(known) <= FEW_LABELS:
        are_meant = len(present) == len(known) and all(counts[label] >= _ROWS_TO_BE_MEANT for label in unknown)
    else:
        are_meant = len(unknown) <= max(len(present), 1)
    if unknown and not are_meant:
        raise unpaired(source, unknown, known)
    return unknown
