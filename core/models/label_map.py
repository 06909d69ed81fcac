"""Matches a corpus's labels to those of a model that comes trained."""

from collections.abc import Sequence

from despur.core.corpus.label_pairs import renamed_labels
from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files.cells import label_key


def paired_outputs(classes: Sequence[str], model_labels: Sequence[str], label_map: str | None) -> list[int | None]:
    """Return the model's output for each of the corpus's labels, or None where it has none.

    The map `corpus=model,...` comes first, and labels that it leaves free are paired by name.
    """
    # A checkpoint whose labels were never named calls them LABEL_0 and so on, for which 0 will do.
    short_names = [label_key(name).removeprefix("label_") for name in model_labels]
    aliases = [*short_names, *model_labels]
    alias_outputs = list(range(len(model_labels))) * 2
    renamed = renamed_labels(aliases, classes, label_map)

    by_map = {}
    for alias, corpus_label, output in zip(aliases, renamed, alias_outputs, strict=True):
        if corpus_label != alias:
            by_map[label_key(corpus_label)] = output
    by_name = {}
    for alias, output in zip(aliases, alias_outputs, strict=True):
        if output not in by_map.values():
            by_name[label_key(alias)] = output
    output_by_label = by_name | by_map
    return [output_by_label.get(label_key(name)) for name in classes]


def match_labels(classes: Sequence[str], model_labels: Sequence[str], label_map: str | None) -> list[int]:
    """Return the model's output for each of the corpus's labels, all of which it must have."""
    outputs = [output for output in paired_outputs(classes, model_labels, label_map) if output is not None]
    if len(set(outputs)) < len(classes):
        raise labels_differ(classes, model_labels)
    return outputs


def label_of_single_output(classes: Sequence[str], name: str, label_map: str | None) -> int:
    """Return which of two labels a model's only output speaks for: the second, unless it is named as the first."""
    [renamed] = renamed_labels([name], classes, label_map)
    return 0 if label_key(renamed) == label_key(classes[0]) else 1


def labels_differ(classes: Sequence[str], model_labels: Sequence[str]) -> InputError:
    """Return the error for labels that cannot be paired, with an example of a label map."""
    pairs = zip(classes[:4], model_labels, strict=False)
    example = ",".join(f"{corpus_label}={model_label}" for corpus_label, model_label in pairs)
    return InputError(
        f"The corpus's labels ({listed(classes)}) do not match the model's ({listed(model_labels)}). "
        "Pair them one to one, as in: ",
        Option("label_map", example),
    )
