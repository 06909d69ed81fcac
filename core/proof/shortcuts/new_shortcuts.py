"""What gives the label away after a repair, and did not before it."""

import numpy as np

from despur.core.corpus.association import FALSE_DISCOVERY_RATE
from despur.core.corpus.corpus import Corpus
from despur.core.models.spec import TrainingData
from despur.core.proof.checks import Check
from despur.core.terms.text_patterns import STYLES

from .data_tests import check_data, groups_of

_WORDS, _LEAST_LEAN = 30, 4.0
# A term that was close to significant before is not new.
_CLOSE = 0.001


def new_shortcuts(before: TrainingData, after: TrainingData, corpus: Corpus) -> list[Check]:
    """Of the words whose rows now go most with a label, the styles, and for pairs the length."""
    vocabulary, leans = after.rows.tokens.vocabulary, []
    for data in (before, after):
        tokens = data.rows.tokens
        terms = tokens.translated(tokens.vocabulary.numbered_as(vocabulary.index))
        counts = data.task.count_terms(terms, len(vocabulary), tokens.offsets, data.used)
        leans.append(
            data.task.leans(counts.rows, counts.total_rows, data.task.sizes(data.used) / len(data.used)).max(axis=1)
        )
    risen = np.flatnonzero((leans[1] > _LEAST_LEAN) & (leans[0] < _LEAST_LEAN))
    words = [vocabulary.spellings[word] for word in risen[np.argsort(-leans[1][risen])][:_WORDS].tolist()]
    suspects = [*words, *(f"<style:{name}>" for name in STYLES), *["<longer>"] * (after.task.width > 1)]
    now = check_data(after, groups_of(corpus, after), suspects, FALSE_DISCOVERY_RATE)
    found = [test for test in now if test.term in suspects and test.facts["p"] < FALSE_DISCOVERY_RATE / len(vocabulary)]
    then = (
        check_data(before, groups_of(corpus, before), [test.term for test in found], FALSE_DISCOVERY_RATE)
        if found
        else []
    )
    was_clean = {test.term for test in then if test.facts["p"] > _CLOSE}
    return [test for test in found if test.term in was_clean]
