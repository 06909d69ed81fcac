"""The corpus as one mapped file. The kernels trust their indices, so all are checked on the way in."""

from pathlib import Path

import numpy as np

from ..arrays import Array
from ..corpus.corpus import Corpus
from ..corpus.labels import Categories
from ..corpus.split import Role
from ..corpus.stems import Stems
from ..corpus.texts import Texts
from ..corpus.tokenizer import Tokenizer
from ..corpus.tokens import Tokens
from ..corpus.vocabulary import Vocabulary
from .files import read_arrays, write_arrays


def save_corpus(path: Path, corpus: Corpus) -> None:
    tokens, vocabulary = corpus.tokens, corpus.tokens.vocabulary
    columns = {f"column {name}": column for name, column in corpus.others.items()}
    columns |= {"sources": corpus.sources} if corpus.sources else {}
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
        "labels": corpus.labels,
        "roles": corpus.roles,
        "groups": corpus.groups,
        **{name: column.codes for name, column in columns.items()},
    }
    names = {name: column.names for name, column in columns.items()}
    write_arrays(path, arrays, {"fields": corpus.texts.fields, "labels": corpus.label_names, "columns": names})


def load_corpus(path: Path, tokenizer: Tokenizer) -> Corpus:
    arrays, facts = read_arrays(path)
    fields, label_names = tuple(facts["fields"]), tuple(facts["labels"])
    stems = Stems(arrays["stem of word"], arrays["stems"].tobytes())
    vocabulary = Vocabulary(arrays["words"].tobytes(), arrays["kinds"], arrays["fields"], fields, tokenizer, stems)
    columns = {name: Categories(arrays[name], tuple(names)) for name, names in facts["columns"].items()}
    sources = columns.pop("sources", None)
    corpus = Corpus(
        Texts(arrays["text"], arrays["text offsets"], fields),
        Tokens(arrays["ids"], arrays["shapes"], arrays["offsets"], vocabulary),
        *(arrays["labels"], label_names, arrays["roles"], arrays["groups"], sources),
        {name.removeprefix("column "): column for name, column in columns.items()},
    )
    if not _is_sound(corpus):
        raise ValueError("the arrays do not fit one another")
    return corpus


def _is_sound(corpus: Corpus) -> bool:
    rows, tokens, vocabulary = len(corpus), corpus.tokens, corpus.tokens.vocabulary
    words, fields = vocabulary.blob.count(b"\n"), len(vocabulary.field_names)
    return (
        _cuts(tokens.offsets, rows, len(tokens.ids))
        and tokens.offsets[0] == 0
        and _cuts(corpus.texts.offsets, rows * fields, len(corpus.texts.data))
        and _within(tokens.ids, len(tokens.shapes), 0, words)
        and _within(vocabulary.fields, words, 0, fields)
        and len(vocabulary.kinds) == words
        and _within(vocabulary.stems.of_word, words, -1, vocabulary.stems.blob.count(b"\n"))
        and _within(corpus.labels, rows, 0, len(corpus.label_names))
        and _within(corpus.roles, rows, 0, len(Role))
        and _within(corpus.groups, rows, 0, rows)
    )


def _within(values: Array, size: int, low: int, high: int) -> bool:
    return values.shape == (size,) and (size == 0 or bool(low <= values.min() and values.max() < high))


def _cuts(offsets: Array, parts: int, size: int) -> bool:
    return _within(offsets, parts + 1, 0, size + 1) and bool((np.diff(offsets) >= 0).all())
