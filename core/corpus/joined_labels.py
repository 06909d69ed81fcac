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
    """Every row's label, the training files' labels, and whether the label map renamed any."""
    columns = [_by_own_map(part, _categories(part.label_cells())) for part in parts]
    first = _distinct(columns[0].names)
    mapped = [
        own
        if part.input.test or not (at and first and options.label_map)
        else replace(own, names=tuple(renamed_labels(own.names, first, options.label_map)))
        for at, (part, own) in enumerate(zip(parts, columns, strict=True))
    ]
    training = [(part, own) for part, own in zip(parts, mapped, strict=True) if not part.input.test]
    if options.conventions is not False:
        _require_shared_names(training)
    trained, names, codes = _distinct(name for _, own in training for name in own.names), list[str](), []
    for part, own in zip(parts, mapped, strict=True):
        if (
            part.input.test
            and not _distinct(own.names)
            and all(not _distinct(one.names) for other, one in zip(parts, mapped, strict=True) if other.input.test)
        ):
            raise InputError(
                f"The rows of {part.table.name} have no labels, so they cannot be test rows. Give other ",
                Option("test"),
                " rows, or none.",
            )
        codes.append(own.codes + len(names))
        names += paired(part.table.name, own.names, trained, options) if part.input.test and trained else own.names
    merged = Categories.of(names)
    is_mapped = names != [name for column in columns for name in column.names]
    return Categories(merged.codes[np.concatenate(codes)], merged.names), trained, is_mapped


def _categories(column: Any) -> Categories:
    names = pc.unique(column)
    return Categories(pc.index_in(column, names).to_numpy().astype(np.int32), tuple(names.to_pylist()))


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return merge_spellings(Categories.of(sorted(set(names))[: 2 * MOST_LABELS]))[0].names


def _by_own_map(part: FilePart, labels: Categories) -> Categories:
    if part.label_map is None:
        return labels
    keys, renamed = set(map(label_key, labels.names)), {}
    for ours, equals, theirs in (pair.partition("=") for pair in part.label_map.split(",")):
        if not equals or label_key(theirs) not in keys:
            found = listed(_distinct(labels.names))
            raise InputError(
                f"{part.table.name} has no label '{theirs or ours}', only {found}. Each pair of ",
                Option("file_map"),
                " is OURS=THEIRS.",
            )
        renamed[label_key(theirs)] = ours.strip()
    return replace(labels, names=tuple(renamed.get(label_key(name), name) for name in labels.names))


def _require_shared_names(training: Sequence[tuple[FilePart, Categories]]) -> None:
    """With good and bad in one file, and 0 and 1 in the next, the label would tell only which file a row is from."""
    first = _distinct(training[0][1].names) if training else ()
    for part, own in training[1:]:
        theirs = _distinct(own.names)
        if (
            part.label_map
            or part.input.shard_of
            or min(len(first), len(theirs)) < 2
            or set(map(label_key, first)) & set(map(label_key, theirs))
        ):
            continue
        pairs = ",".join(f"LABEL={name}" for name in theirs[:4])
        raise InputError(
            f"The labels of {part.table.name} ({listed(theirs)}) are none of those of {training[0][0].table.name} "
            f"({listed(first)}). Pair each with its meaning, or with itself, in the form ",
            Option("file_map", f"{part.table.name}:{pairs}"),
            ".",
        )
