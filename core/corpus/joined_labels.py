"""The labels of several files as one column, with each file's own names for them paired."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files.cells import label_key
from despur.core.files.options import ReadOptions
from despur.core.files.parts import FilePart

from .further_labels import paired
from .label_pairs import renamed_labels
from .labels import MOST_LABELS, Categories, merge_spellings


def joined_labels(parts: Sequence[FilePart], options: ReadOptions) -> tuple[Categories, tuple[str, ...], bool]:
    """Return every row's label, the training files' labels, and whether the label map renamed any."""
    as_read = [_apply_file_map(part, _categories(part.label_cells())) for part in parts]
    files = list(zip(parts, _named_as_in_first(parts, as_read, options.label_map), strict=True))
    training_files = [(part, labels) for part, labels in files if not part.input.test]
    if options.conventions is not False:
        _require_shared_names(training_files)
    _require_test_labels([(part, labels) for part, labels in files if part.input.test])
    training_labels = _distinct(name for _, labels in training_files for name in labels.names)

    names: list[str] = []
    codes = []
    for part, labels in files:
        codes.append(labels.codes + len(names))
        if part.input.test and training_labels:
            names += paired(part.table.name, labels.names, training_labels, options)
        else:
            names += labels.names
    merged = Categories.of(names)
    is_mapped = names != [name for labels in as_read for name in labels.names]
    return Categories(merged.codes[np.concatenate(codes)], merged.names), training_labels, is_mapped


def _named_as_in_first(
    parts: Sequence[FilePart], columns: Sequence[Categories], label_map: str | None
) -> list[Categories]:
    """Rename the labels of the later training files to those of the first, where the label map pairs them."""
    first_names = _distinct(columns[0].names)
    renamed = [columns[0]]
    for part, labels in zip(parts[1:], columns[1:], strict=True):
        if label_map and first_names and not part.input.test:
            labels = replace(labels, names=tuple(renamed_labels(labels.names, first_names, label_map)))
        renamed.append(labels)
    return renamed


def _require_test_labels(test_files: Sequence[tuple[FilePart, Categories]]) -> None:
    """Refuse the test files if none of them has a labelled row."""
    if test_files and not any(_distinct(labels.names) for _, labels in test_files):
        first, _ = test_files[0]
        raise InputError(
            f"The rows of {first.table.name} have no labels, so they cannot be test rows. Give other ",
            Option("test"),
            " rows, or none.",
        )


def _categories(column: Any) -> Categories:
    names = pc.unique(column)
    return Categories(pc.index_in(column, names).to_numpy().astype(np.int32), tuple(names.to_pylist()))


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    """Return the labels that some cells spell, each once, in natural order."""
    return merge_spellings(Categories.of(sorted(set(names))[: 2 * MOST_LABELS]))[0].names


def _apply_file_map(part: FilePart, labels: Categories) -> Categories:
    """Rename a file's labels by the map `OURS=THEIRS,...` that was given for that file alone."""
    if part.label_map is None:
        return labels
    keys = set(map(label_key, labels.names))
    new_names = {}
    for pair in part.label_map.split(","):
        corpus_label, equals, file_label = pair.partition("=")
        if not equals or label_key(file_label) not in keys:
            present = listed(_distinct(labels.names))
            raise InputError(
                f"{part.table.name} has no label '{file_label or corpus_label}', only {present}. Each pair of ",
                Option("file_map"),
                " is OURS=THEIRS.",
            )
        new_names[label_key(file_label)] = corpus_label.strip()
    return replace(labels, names=tuple(new_names.get(label_key(name), name) for name in labels.names))


def _require_shared_names(training_files: Sequence[tuple[FilePart, Categories]]) -> None:
    """Refuse a training file that shares no label with the first.

    With good and bad in one file, and 0 and 1 in the next, the label would tell only which file a row is from.
    """
    if not training_files:
        return
    first, first_labels = training_files[0]
    first_names = _distinct(first_labels.names)
    for part, labels in training_files[1:]:
        names = _distinct(labels.names)
        is_exempt = part.label_map or part.input.shard_of or min(len(first_names), len(names)) < 2
        if is_exempt or set(map(label_key, first_names)) & set(map(label_key, names)):
            continue
        pairs = ",".join(f"LABEL={name}" for name in names[:4])
        raise InputError(
            f"The labels of {part.table.name} ({listed(names)}) are none of those of {first.table.name} "
            f"({listed(first_names)}). Pair each with its meaning, or with itself, in the form ",
            Option("file_map", f"{part.table.name}:{pairs}"),
            ".",
        )
