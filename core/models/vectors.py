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

# The user is warned if the vectors cover less than this share of the vocabulary.
_LOW_COVERAGE = 0.1
# The size of the vectors that are trained on the corpus.
_TRAINED_DIMENSIONS = 300
# Every dimension is scaled to this standard deviation.
_DEVIATION = 0.6
# In a corpus of more training rows than this, a word that occurs once gets no trained vector.
_SMALL_CORPUS_ROWS = 1_000


def load_vectors(spec: ModelSpec, corpus: Corpus, resources: ModelResources, progress: Progress) -> WordVectors | None:
    """Return the standardised word vectors that a spec asks for, or None if it asks for none."""
    if spec.vectors is None:
        return None
    if "vectors" not in spec.entry.options:
        raise InputError(Option("vectors"), f" is for the CNNs, and {spec.name} takes none.")
    progress("Loading word vectors", None)
    vocabulary = corpus.tokens.vocabulary
    word_ids = choose_words(corpus.tokens, corpus.train, WORD_RULES[spec.preset])
    words = list(dict.fromkeys(vocabulary.words[word_id] for word_id in word_ids.tolist()))

    if spec.vectors in TRAINED_VECTORS:
        covered_words, vectors = _train_word2vec(corpus, skipgram=spec.vectors == "skipgram")
    elif spec.has_vector_file:
        covered_words, vectors = read_vectors(Path(spec.vectors), words)
    else:
        from .transformer.loading import piece_vectors

        covered_words = words
        vectors = piece_vectors(spec.vectors, words, resources)

    if len(covered_words) < _LOW_COVERAGE * len(words):
        coverage = percent(len(covered_words) / len(words))
        warn(f"The vectors cover only {coverage} of the vocabulary. Are they for this language?")
    return WordVectors(covered_words, _standardised(vectors))


def _standardised(vectors: Array) -> Array:
    """Centre and scale each dimension, so that one learning rate suits vectors from every source."""
    if len(vectors) < 2:
        return vectors.astype(np.float32)
    centred = vectors - vectors.mean(axis=0)
    deviations = np.maximum(vectors.std(axis=0), 1e-6)
    return (_DEVIATION * centred / deviations).astype(np.float32)


def _train_word2vec(corpus: Corpus, skipgram: bool) -> tuple[list[str], Array]:
    """Train skip-gram or CBOW vectors on the training rows, and return the words and their vectors."""
    with needs_extra("vectors", "Training word vectors"):
        from gensim.models import Word2Vec

    tokens = corpus.tokens
    words = tokens.vocabulary.words
    sentences = []
    for row in corpus.train:
        word_ids = tokens.ids[tokens.offsets[row] : tokens.offsets[row + 1]]
        sentences.append([words[word_id] for word_id in word_ids.tolist()])
    min_count = 2 if len(sentences) > _SMALL_CORPUS_ROWS else 1
    # One worker, because gensim's threads make its result differ from run to run.
    model = Word2Vec(
        sentences, vector_size=_TRAINED_DIMENSIONS, sg=int(skipgram), min_count=min_count, workers=1, seed=0
    )
    return list(model.wv.index_to_key), model.wv.vectors
