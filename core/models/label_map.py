"""Matches a corpus's labels to those of a model that comes trained."""

from collections.abc import Sequence

from ..corpus.label_pairs import renamed_labels
from ..display import listed
from ..errors import InputError, Option
from ..formats.cells import label_key


def match_labels(classes: Sequence[str], own: Sequence[str], label_map: str | None) -> list[int]:
    """For each of the corpus's labels, the model's output: by name, or as `corpus=model,...` says."""
    # A checkpoint whose labels were never named calls them LABEL_0 and so on, for which 0 will do.
    names = [*(label_key(name).removeprefix("label_") for name in own), *own]
    renamed = renamed_labels(names, classes, label_map)
    by_map = {label_key(new): at % len(own) for at, new in enumerate(renamed) if new != names[at]}
    keys = {label_key(name): at % len(own) for at, name in enumerate(names)} | by_map
    outputs = [keys.get(label_key(name), -1) for name in classes]
    if -1 in outputs or len(set(outputs)) < len(outputs):
        raise InputError(
            f"The corpus's labels ({listed(classes)}) do not match the model's ({listed(own)}). "
            "Pair them one to one, as in: ",
            Option("label_map", ",".join(f"{ours}={theirs}" for ours, theirs in zip(classes[:4], own, strict=False))),
        )
    return outputs
