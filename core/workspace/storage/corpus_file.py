"""The corpus as one mapped file. The kernels trust their indices, so all are checked on the way in."""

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
        **_of_prompts(corpus.task),
        "roles": corpus.roles,
        "groups": corpus.groups,
        **{name: column.codes for name, column in columns.items()},
    }
    names = {name: column.names for name, column in columns.items()}
    facts = {"fields": corpus.texts.fields, "labels": corpus.label_names, "columns": names}
    write_arrays(path, arrays, facts | {"stems of stems": vocabulary.stems.again, "code": code_stamp()})


def load_corpus(path: Path, tokenizer: Tokenizer) -> tuple[Corpus, bool]:
    """Also says whether today's code tokenised it."""
    arrays, facts = read_arrays(path)
    fields, names = tuple(facts["fields"]), tuple(facts["labels"])
    stems = Stems(arrays["stem of word"], arrays["stems"].tobytes(), facts.get("stems of stems", {}))
    vocabulary = Vocabulary(arrays["words"].tobytes(), arrays["kinds"], arrays["fields"], fields, tokenizer, stems)
    columns = {name: Categories(arrays[name], tuple(values)) for name, values in facts["columns"].items()}
    sources, roles = columns.pop("sources", None), arrays["roles"]
    corpus = Corpus(
        Texts(arrays["text"], arrays["text offsets"], fields),
        Tokens(arrays["ids"], arrays["shapes"], arrays["offsets"], vocabulary),
        *(_task(arrays, names), roles, arrays["groups"], sources),
        {name.removeprefix("column "): column for name, column in columns.items()},
    )
    if not _is_sound(corpus):
        raise Unusable("the arrays do not fit one another")
    return corpus, facts.get("code") == code_stamp()


def _of_prompts(task: Task) -> dict[str, Array]:
    if not isinstance(task, Preferences):
        return {}
    return {"prompt numbers": task.prompt_numbers, "prompts": task.prompts.data, "prompt offsets": task.prompts.offsets}


def _task(arrays: dict[str, Array], names: tuple[str, ...]) -> Task:
    labels, roles = arrays["labels"], arrays["roles"]
    if len(labels) != len(roles) or labels.shape[1:] not in ((), (len(names),)):
        raise Unusable("the labels do not fit the rows")
    if labels.ndim == 2:
        return SeveralLabels.of(labels, names)
    if "prompts" in arrays:
        prompts = Texts(arrays["prompts"], arrays["prompt offsets"])
        return Preferences(names, names, labels, np.arange(len(labels)) // 2, arrays["prompt numbers"], prompts)
    return SingleLabel(names, names[: labels[roles != Role.TEST].max(initial=0) + 1], labels)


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
        and _within(corpus.task.strata, rows, 0, len(corpus.label_names))
        and _within(corpus.roles, rows, 0, len(Role))
        and _within(corpus.groups, rows, 0, rows)
    )


def _within(values: Array, size: int, low: int, high: int) -> bool:
    return values.shape == (size,) and (size == 0 or bool(low <= values.min() and values.max() < high))


def _cuts(offsets: Array, parts: int, size: int) -> bool:
    return _within(offsets, parts + 1, 0, size + 1) and bool((np.diff(offsets) >= 0).all())
