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


def paired(source: str, file_labels: Sequence[str], corpus_labels: Sequence[str], options: ReadOptions) -> list[str]:
    """Return a file's labels under the corpus's names. `source` names the file in messages.

    `corpus_labels` are those of the training files, before any are left out or pooled. Pooling would swallow any label
    as "not X", and the file would be scored against labels that it does not have.
    """
    positive = None if options.positive is None else label_key(options.positive)
    # A file whose labels are pooled already says "not X", which stands for any of the pooled labels.
    pooled = [
        label for label in corpus_labels if positive and label_key(label) != positive and _is_kept(label, options)
    ]
    aliases = {f"not {options.positive}": pooled[0]} if pooled else {}
    known = [*corpus_labels, *aliases]
    names = [aliases.get(label, label) for label in renamed_labels(file_labels, known, options.label_map)]

    known_keys = set(map(label_key, known))
    file_keys = set(map(label_key, names)) - {""}
    unknown = [name for name in names if label_key(name) in file_keys - known_keys]
    if unknown and (positive or options.labels_keep):
        if file_keys.isdisjoint(known_keys) or (positive not in file_keys and not options.labels_keep):
            raise unpaired(source, unknown, corpus_labels)
        if not options.labels_keep:
            warn(f"No training row has the label {listed(unknown)} of {source}. It counts as not {options.positive}.")
    return names


def as_known(
    source: str, labels: Categories, options: ReadOptions, classes: Sequence[str], corpus_labels: Sequence[str]
) -> Categories:
    """Return a file's labels numbered by the classes of an audit, and then by any new ones that are admitted."""
    names = paired(source, labels.names, list(dict.fromkeys([*corpus_labels, *classes])), options)
    if options.admits_new_labels and options.positive is None and not options.labels_keep:
        row_counts = dict(zip(names, labels.counts.tolist(), strict=True))
        classes = [*classes, *new_labels_among(source, row_counts, classes)]
    numbers = {label_key(label): number for number, label in enumerate(classes)}
    new_codes = []
    for label in names:
        if label_key(label) in numbers:
            new_codes.append(numbers[label_key(label)])
        elif not _is_kept(label, options):
            new_codes.append(LEFT_OUT)
        elif options.positive is not None:
            # The first class pools every label but the positive one.
            new_codes.append(0)
        else:
            raise unpaired(source, [name for name in names if label_key(name) not in numbers], classes)
    if new_codes and max(new_codes) < 0:
        raise InputError(f"Every row of {source} has a label that ", Option("labels_keep"), " left out of the audit.")
    return Categories(np.array([*new_codes, UNLABELLED], np.int32)[labels.codes], tuple(classes))


def _is_kept(label: str, options: ReadOptions) -> bool:
    return not options.labels_keep or label_key(label) in map(label_key, options.labels_keep)
