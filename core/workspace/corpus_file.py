"""The corpus as one mapped file. The kernels trust their indices, so all are checked on the way in."""

from pathlib import Path

import numpy as np

from ..arrays import Array
from ..corpus.corpus import Corpus
from ..corpus.labels import Categories
from ..corpus.split import Role
from ..corpus.stems import Stems
from ..corpus.task import SingleLabel
from ..corpus.texts import Texts
from ..corpus.tokenizer import Tokenizer
from ..corpus.tokens import Tokens
from ..corpus.vocabulary import Vocabulary
from ..errors import Unusable
from .code_stamps import code_stamp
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
        "labels": corpus.task.targets,
        "roles": corpus.roles,
        "groups": corpus.groups,
        **{name: column.codes for name, column in columns.items()},
    }
    names = {name: column.names for name, column in columns.items()}
    facts = {"fields": corpus.texts.fields, "labels": corpus.label_names, "columns": names}
    write_arrays(path, arrays, facts | {"stems of stems": vocabulary.stems.again, "code": code_stamp("corpus")})


def load_corpus(path: Path, tokenizer: Tokenizer) -> tuple[Corpus, bool]:
    """Also says whether today's code tokenised it."""
    arrays, facts = read_arrays(path)
    fields, names = tuple(facts["fields"]), tuple(facts["labels"])
    stems = Stems(arrays["stem of word"], arrays["stems"].tobytes(), facts.get("stems of stems", {}))
    vocabulary = Vocabulary(arrays["words"].tobytes(), arrays["kinds"], arrays["fields"], fields, tokenizer, stems)
    columns = {name: Categories(arrays[name], tuple(values)) for name, values in facts["columns"].items()}
    sources, labels, roles = columns.pop("sources", None), arrays["labels"], arrays["roles"]
    classes = names[: labels[roles != Role.TEST].max(initial=0) + 1] if labels.shape == roles.shape else ()
    corpus = Corpus(
        Texts(arrays["text"], arrays["text offsets"], fields),
        Tokens(arrays["ids"], arrays["shapes"], arrays["offsets"], vocabulary),
        *(SingleLabel(names, classes, labels), roles, arrays["groups"], sources),
        {name.removeprefix("column "): column for name, column in columns.items()},
    )
    if not _is_sound(corpus):
        raise Unusable("the arrays do not fit one another")
    return corpus, facts.get("code") == code_stamp("corpus")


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
        and _within(corpus.task.targets, rows, 0, len(corpus.label_names))
        and _within(corpus.roles, rows, 0, len(Role))
        and _within(corpus.groups, rows, 0, rows)
    )


def _within(values: Array, size: int, low: int, high: int) -> bool:
    return values.shape == (size,) and (size == 0 or bool(low <= values.min() and values.max() < high))


def _cuts(offsets: Array, parts: int, size: int) -> bool:
    return _within(offsets, parts + 1, 0, size + 1) and bool((np.diff(offsets) >= 0).all())
