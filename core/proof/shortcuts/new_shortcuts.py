"""What gives the label away after a repair, and did not before it."""

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.association import FALSE_DISCOVERY_RATE
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.vocabulary import Vocabulary
from despur.core.models.spec import TrainingData
from despur.core.proof.checks import Check
from despur.core.terms.text_patterns import STYLES

from .data_tests import check_data, groups_of

# At most so many words are tested.
_MOST_WORDS = 30
# A word is tested if the repair takes its z-score for some label over this.
_LEAST_LEAN = 4.0
# A term whose p-value was this low before was close to significant, and is not new.
_NEARLY_SIGNIFICANT = 0.001


def new_shortcuts(before: TrainingData, after: TrainingData, corpus: Corpus) -> list[Check]:
    """Return the tests of the terms that go with a label only after a repair.

    The suspects are the words whose rows now go most with a label, the styles, and for pairs the length.
    """
    suspects = [*_risen_words(before, after), *(f"<style:{name}>" for name in STYLES)]
    if after.task.width > 1:
        suspects.append("<longer>")

    # The words were picked from the whole vocabulary, so the test allows for all of it.
    significance = FALSE_DISCOVERY_RATE / len(after.rows.tokens.vocabulary)
    tests_after = check_data(after, groups_of(corpus, after), suspects, FALSE_DISCOVERY_RATE)
    leaning = [test for test in tests_after if test.term in suspects and test.facts["p"] < significance]
    if not leaning:
        return []

    tests_before = check_data(before, groups_of(corpus, before), [test.term for test in leaning], FALSE_DISCOVERY_RATE)
    was_clean = {test.term for test in tests_before if test.facts["p"] > _NEARLY_SIGNIFICANT}
    return [test for test in leaning if test.term in was_clean]


def _risen_words(before: TrainingData, after: TrainingData) -> list[str]:
    """Return the words that lean to a label after the repair and did not before, the strongest first."""
    vocabulary = after.rows.tokens.vocabulary
    leans_before = _word_leans(before, vocabulary)
    leans_after = _word_leans(after, vocabulary)
    risen = np.flatnonzero((leans_after > _LEAST_LEAN) & (leans_before < _LEAST_LEAN))
    strongest = risen[np.argsort(-leans_after[risen])][:_MOST_WORDS]
    return [vocabulary.spellings[word] for word in strongest.tolist()]


def _word_leans(data: TrainingData, vocabulary: Vocabulary) -> Array:
    """Return, for each word of a vocabulary, its highest z-score for any label in the training rows."""
    tokens = data.rows.tokens
    word_ids = tokens.translated(tokens.vocabulary.numbered_as(vocabulary.index))
    counts = data.task.count_terms(word_ids, len(vocabulary), tokens.offsets, data.used)
    priors = data.task.sizes(data.used) / len(data.used)
    return data.task.leans(counts.rows, counts.total_rows, priors).max(axis=1)
