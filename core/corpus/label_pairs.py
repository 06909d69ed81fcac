"""Pairs a corpus's labels with those of another file or of a model: by name, or as a label map says."""

from collections.abc import Sequence

from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files.cells import label_key


def renamed_labels(labels: Sequence[str], corpus_labels: Sequence[str], label_map: str | None) -> list[str]:
    """Return the labels under the corpus's names, where the map `OURS=THEIRS,...` gives one.

    Pairs of other labels are passed over. A map that only makes sense the other way round is read that way.
    """
    corpus_names = {label_key(name): name for name in corpus_labels}
    keys = set(map(label_key, labels))
    pairs = [(label_key(left), label_key(right)) for left, right in _parse_map(label_map, corpus_labels, labels)]
    forward = [(right, corpus_names[left]) for left, right in pairs if left in corpus_names and right in keys]
    backward = [(left, corpus_names[right]) for left, right in pairs if right in corpus_names and left in keys]
    new_names: dict[str, str] = {}
    for key, name in max(forward, backward, key=len):
        if new_names.setdefault(key, name) != name:
            raise InputError(
                f"The label '{key}' is paired with both {new_names[key]} and {name}. Correct ", Option("label_map"), "."
            )
    return [new_names.get(label_key(label), label) for label in labels]


def unpaired(source: str, labels: Sequence[str], corpus_labels: Sequence[str]) -> InputError:
    """Return the error for labels that the corpus lacks, which shows how to pair them."""
    return InputError(
        f"The labels of {source} ({listed(labels)}) are not among the corpus's ({listed(corpus_labels)}). "
        "Pair each with its meaning, the corpus's label first, in the form ",
        Option("label_map", ",".join(f"LABEL={name}" for name in labels[:4])),
        ".",
    )


def _parse_map(label_map: str | None, corpus_labels: Sequence[str], labels: Sequence[str]) -> list[tuple[str, str]]:
    """Split a label map into its pairs. The labels serve only for the example in an error."""
    pairs = [pair.partition("=") for pair in (label_map or "").split(",") if pair.strip()]
    if malformed := [left for left, equals, _ in pairs if not equals]:
        example = f"{corpus_labels[0]}={labels[0]}"
        raise InputError(
            Option("label_map"), f" takes pairs such as {example}, parted by commas; '{malformed[0]}' is not one."
        )
    return [(left, right) for left, _, right in pairs]
