"""The corpus as one memory-mapped file. The kernels trust their indices, so all are checked on the way in."""

from pathlib import Path

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.labels import Categories
from despur.core.corpus.preferences import Preferences
from despur.core.corpus.several_labels import SeveralLabels
from despur.core.corpus.split import Role
from despur.core.corpus.stems import Stems
from despur.core.corpus.task import SingleLabel, Task
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.corpus.tokens import Tokens
from despur.core.corpus.vocabulary import Vocabulary
from despur.core.errors import Unusable

from .code_stamp import code_stamp
from .disk import read_arrays, write_arrays

_COLUMN_PREFIX = "column "
"""Keeps the names of the user's columns apart from those of the other arrays."""


def save_corpus(path: Path, corpus: Corpus) -> None:
    """Write the corpus, with its tokens and its vocabulary, to a file."""
    tokens = corpus.tokens
    vocabulary = tokens.vocabulary
    columns = {f"{_COLUMN_PREFIX}{name}": column for name, column in corpus.others.items()}
    if corpus.sources:
        columns["sources"] = corpus.sources
    arrays = {
        "text": corpus.texts.data,
        "text offsets": corpus.texts.offsets,
        "ids": tokens.ids,
        "shapes": tokens.shapes,
        "offsets": tokens.offsets,
        "words": np.frombuffer(vocabulary.blob, np.uint8),
        "kinds": vocabulary.kinds,
        "fields": vocabulary.fields,
        "stem of word": vocabulary.stems.of_word,
        "stems": np.frombuffer(vocabulary.stems.blob, np.uint8),
        "labels": corpus.task.targets,
        **_prompt_arrays(corpus.task),
        "roles": corpus.roles,
        "groups": corpus.groups,
        **{name: column.codes for name, column in columns.items()},
    }
    facts = {
        "fields": corpus.texts.fields,
        "labels": corpus.label_names,
        "columns": {name: column.names for name, column in columns.items()},
        "stems of stems": vocabulary.stems.again,
        "code": code_stamp(),
    }
    write_arrays(path, arrays, facts)


def load_corpus(path: Path, tokenizer: Tokenizer) -> tuple[Corpus, bool]:
    """Return the corpus in a file and whether this version of the code tokenised it, or raise `Unusable`."""
    arrays, facts = read_arrays(path)
    fields = tuple(facts["fields"])
    label_names = tuple(facts["labels"])
    stems = Stems(arrays["stem of word"], arrays["stems"].tobytes(), facts.get("stems of stems", {}))
    vocabulary = Vocabulary(arrays["words"].tobytes(), arrays["kinds"], arrays["fields"], fields, tokenizer, stems)
    columns = {name: Categories(arrays[name], tuple(values)) for name, values in facts["columns"].items()}
    sources = columns.pop("sources", None)
    corpus = Corpus(
        Texts(arrays["text"], arrays["text offsets"], fields),
        Tokens(arrays["ids"], arrays["shapes"], arrays["offsets"], vocabulary),
        _stored_task(arrays, label_names),
        arrays["roles"],
        arrays["groups"],
        sources,
        {name.removeprefix(_COLUMN_PREFIX): column for name, column in columns.items()},
    )
    if not _is_consistent(corpus):
        raise Unusable("the arrays do not fit one another")
    return corpus, facts.get("code") == code_stamp()


def _prompt_arrays(task: Task) -> dict[str, Array]:
    """Return the arrays that hold the prompts of a task of preferences. Other tasks have none."""
    if not isinstance(task, Preferences):
        return {}
    return {"prompt numbers": task.prompt_numbers, "prompts": task.prompts.data, "prompt offsets": task.prompts.offsets}


def _stored_task(arrays: dict[str, Array], label_names: tuple[str, ...]) -> Task:
    """Return the labels of the rows, as the kind of task that the stored arrays show."""
    labels = arrays["labels"]
    roles = arrays["roles"]
    if len(labels) != len(roles) or labels.shape[1:] not in ((), (len(label_names),)):
        raise Unusable("the labels do not fit the rows")
    if labels.ndim == 2:
        return SeveralLabels.of(labels, label_names)
    if "prompts" in arrays:
        prompts = Texts(arrays["prompts"], arrays["prompt offsets"])
        pair_numbers = np.arange(len(labels)) // 2
        return Preferences(label_names, label_names, labels, pair_numbers, arrays["prompt numbers"], prompts)
    # The labels that only test rows have come last.
    class_count = labels[roles != Role.TEST].max(initial=0) + 1
    return SingleLabel(label_names, label_names[:class_count], labels)


def _is_consistent(corpus: Corpus) -> bool:
    """Return whether every array has the right length, and every index points into the array that it is for."""
    tokens = corpus.tokens
    vocabulary = tokens.vocabulary
    row_count = len(corpus)
    word_count = vocabulary.blob.count(b"\n")
    stem_count = vocabulary.stems.blob.count(b"\n")
    field_count = len(vocabulary.field_names)
    return (
        _are_offsets(tokens.offsets, row_count, len(tokens.ids))
        and tokens.offsets[0] == 0
        and _are_offsets(corpus.texts.offsets, row_count * field_count, len(corpus.texts.data))
        and _are_in_range(tokens.ids, len(tokens.shapes), 0, word_count)
        and _are_in_range(vocabulary.fields, word_count, 0, field_count)
        and len(vocabulary.kinds) == word_count
        and _are_in_range(vocabulary.stems.of_word, word_count, -1, stem_count)
        and _are_in_range(corpus.task.strata, row_count, 0, len(corpus.label_names))
        and _are_in_range(corpus.roles, row_count, 0, len(Role))
        and _are_in_range(corpus.groups, row_count, 0, row_count)
    )


def _are_in_range(values: Array, length: int, low: int, high: int) -> bool:
    """Return whether there are `length` values, each at least `low` and below `high`."""
    return values.shape == (length,) and (length == 0 or bool(low <= values.min() and values.max() < high))


def _are_offsets(offsets: Array, part_count: int, length: int) -> bool:
    """Return whether the offsets cut an array of that length into so many parts."""
    return _are_in_range(offsets, part_count + 1, 0, length + 1) and bool((np.diff(offsets) >= 0).all())
