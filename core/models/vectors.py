"""Word vectors for a corpus's words: from a file, trained on the corpus, or from a Hugging Face model."""

from pathlib import Path

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.corpus import Corpus
from despur.core.display import percent
from despur.core.errors import InputError, Option, needs_extra, warn
from despur.core.files.vector_files import read_vectors
from despur.core.progress import Progress

from .spec import TRAINED_VECTORS, ModelResources, ModelSpec, WordVectors
from .words import WORD_RULES, choose_words

LOW_COVERAGE = 0.1
_TRAINED_DIMENSIONS = 300
_DEVIATION = 0.6


def load_vectors(spec: ModelSpec, corpus: Corpus, resources: ModelResources, progress: Progress) -> WordVectors | None:
    if spec.vectors is None:
        return None
    if "vectors" not in spec.entry.options:
        raise InputError(Option("vectors"), f" is for the CNNs, and {spec.name} takes none.")
    progress("Loading word vectors", None)
    vocabulary = corpus.tokens.vocabulary
    ids = choose_words(corpus.tokens, corpus.train, WORD_RULES[spec.preset])
    words = list(dict.fromkeys(vocabulary.words[word] for word in ids.tolist()))
    if spec.vectors in TRAINED_VECTORS:
        found = _train(corpus, spec.vectors == "skipgram")
    elif not spec.has_vector_file:
        from .transformer.loading import piece_vectors

        found = words, piece_vectors(spec.vectors, words, resources)
    else:
        found = read_vectors(Path(spec.vectors), words)
    if len(found[0]) < LOW_COVERAGE * len(words):
        warn(
            f"The vectors cover only {percent(len(found[0]) / len(words))} of the vocabulary. "
            "Are they for this language?"
        )
    return WordVectors(found[0], _standardised(found[1]))


def _standardised(vectors: Array) -> Array:
    """One scale for every source, so that one learning rate suits them all."""
    if len(vectors) < 2:
        return vectors.astype(np.float32)
    return (_DEVIATION * (vectors - vectors.mean(axis=0)) / np.maximum(vectors.std(axis=0), 1e-6)).astype(np.float32)


def _train(corpus: Corpus, skipgram: bool) -> tuple[list[str], Array]:
    with needs_extra("vectors", "Training word vectors"):
        from gensim.models import Word2Vec

    tokens, words = corpus.tokens, corpus.tokens.vocabulary.words
    rows = [
        [words[word] for word in tokens.ids[tokens.offsets[row] : tokens.offsets[row + 1]].tolist()]
        for row in corpus.train
    ]
    # One worker, because gensim's threads make its result differ from run to run.
    model = Word2Vec(
        rows, vector_size=_TRAINED_DIMENSIONS, sg=int(skipgram), min_count=1 + (len(rows) > 1_000), workers=1, seed=0
    )
    return list(model.wv.index_to_key), model.wv.vectors
