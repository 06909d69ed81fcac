"""The labels of a test file, or of any further file, as the corpus has them."""

from collections.abc import Sequence

import numpy as np

from despur.core.display import listed
from despur.core.errors import InputError, Option, warn
from despur.core.files.cells import label_key
from despur.core.files.options import ReadOptions

from .label_pairs import renamed_labels, unpaired
from .labels import LEFT_OUT, UNLABELLED, Categories
from .new_labels import new_labels_among


def paired(name: str, theirs: Sequence[str], ours: Sequence[str], options: ReadOptions) -> list[str]:
    """A file's labels under the corpus's names. `ours` are the training files' own, before any are left out or pooled.

    Pooling would swallow any label as "not X", and the file would be scored against labels that it does not have.
    """
    positive = None if options.positive is None else label_key(options.positive)
    rest = [own for own in ours if label_key(own) != positive and _is_kept(own, options)] if positive else []
    aliases = {f"not {options.positive}": rest[0]} if rest else {}
    names = [aliases.get(own, own) for own in renamed_labels(theirs, [*ours, *aliases], options.label_map)]
    known, keys = {label_key(own) for own in (*ours, *aliases)}, {label_key(name) for name in names} - {""}
    strangers = [name for name in names if label_key(name) in keys - known]
    if strangers and (positive or options.labels_keep):
        if keys.isdisjoint(known) or (positive not in keys and not options.labels_keep):
            raise unpaired(name, strangers, ours)
        if not options.labels_keep:
            warn(f"No training row has the label {listed(strangers)} of {name}. It counts as not {options.positive}.")
    return names


def as_known(
    name: str, labels: Categories, options: ReadOptions, known: Sequence[str], ours: Sequence[str]
) -> Categories:
    """Numbered by the `known` labels of an audit, and then by any new ones that the options admit."""
    names = paired(name, labels.names, list(dict.fromkeys([*ours, *known])), options)
    if options.admits_new_labels and options.positive is None and not options.labels_keep:
        known = [*known, *new_labels_among(name, dict(zip(names, labels.counts.tolist(), strict=True)), known)]
    numbers, table = {label_key(own): number for number, own in enumerate(known)}, []
    for own in names:
        if label_key(own) in numbers:
            table.append(numbers[label_key(own)])
        elif not _is_kept(own, options):
            table.append(LEFT_OUT)
        elif options.positive is not None:
            table.append(0)
        else:
            raise unpaired(name, [name for name in names if label_key(name) not in numbers], known)
    if table and max(table) < 0:
        raise InputError(f"Every row of {name} has a label that ", Option("labels_keep"), " left out of the audit.")
    return Categories(np.array([*table, UNLABELLED], np.int32)[labels.codes], tuple(known))


def _is_kept(label: str, options: ReadOptions) -> bool:
    return not options.labels_keep or label_key(label) in map(label_key, options.labels_keep)
