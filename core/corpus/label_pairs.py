"""Pairs a corpus's labels with those of another file or of a model: by name, or as a label map says."""

from collections.abc import Sequence

from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files.cells import label_key


def renamed_labels(theirs: Sequence[str], ours: Sequence[str], label_map: str | None) -> list[str]:
    """Their labels under our names, where the map `OURS=THEIRS,...` gives one. Pairs of other labels are passed over.

    A map that only makes sense the other way round is read that way.
    """
    own, other = {label_key(name): name for name in ours}, {label_key(name) for name in theirs}
    pairs = [(label_key(left), label_key(right)) for left, right in _pairs(label_map, ours, theirs)]
    forward, backward = (
        [(right, own[left]) for left, right in way if left in own and right in other]
        for way in (pairs, [pair[::-1] for pair in pairs])
    )
    names: dict[str, str] = {}
    for key, name in max(forward, backward, key=len):
        if names.setdefault(key, name) != name:
            raise InputError(
                f"The label '{key}' is paired with both {names[key]} and {name}. Correct ", Option("label_map"), "."
            )
    return [names.get(label_key(name), name) for name in theirs]


def unpaired(subject: str, theirs: Sequence[str], ours: Sequence[str]) -> InputError:
    return InputError(
        f"The labels of {subject} ({listed(theirs)}) are not among the corpus's ({listed(ours)}). Pair each with "
        "its meaning, the corpus's label first, in the form ",
        Option("label_map", ",".join(f"LABEL={name}" for name in theirs[:4])),
        ".",
    )


def _pairs(label_map: str | None, ours: Sequence[str], theirs: Sequence[str]) -> list[tuple[str, str]]:
    pairs = [pair.partition("=") for pair in (label_map or "").split(",") if pair.strip()]
    if odd := [left for left, equals, _ in pairs if not equals]:
        raise InputError(
            Option("label_map"), f" takes pairs such as {ours[0]}={theirs[0]}, parted by commas; '{odd[0]}' is not one."
        )
    return [(left, right) for left, _, right in pairs]
