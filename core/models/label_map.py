"""Matches a corpus's labels to those of a model that comes trained."""

from collections.abc import Sequence

from ..corpus.labels import label_key, label_number
from ..errors import InputError, listed


def match_labels(classes: Sequence[str], own: Sequence[str], label_map: str | None) -> list[int]:
    """For each of the corpus's labels, the model's output: by name, or as `corpus=model,...` says."""
    wanted = dict(zip(classes, classes, strict=True))
    for pair in label_map.split(",") if label_map else ():
        ours, equals, theirs = pair.partition("=")
        if not equals:
            raise InputError(
                f"--label-map takes pairs such as {classes[0]}={own[0]}, parted by commas; '{pair}' is not one."
            )
        wanted[classes[label_number(classes, ours)]] = theirs
    keys = {label_key(name): number for number, name in enumerate(own)}
    # A checkpoint whose labels were never named calls them LABEL_0 and so on.
    keys = {name.removeprefix("label_"): number for name, number in keys.items()} | keys
    outputs = [keys.get(label_key(name), -1) for name in wanted.values()]
    if -1 in outputs or len(set(outputs)) < len(outputs):
        example = ",".join(f"{ours}={theirs}" for ours, theirs in zip(classes[:4], own, strict=False))
        raise InputError(
            f"The corpus's labels ({listed(classes)}) do not match the model's ({listed(own)}). "
            f"Pair them one to one, as in: --label-map '{example}'"
        )
    return outputs
