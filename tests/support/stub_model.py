"""A model that trains in an instant, for tests of what stands around the training: each word adds its log-odds."""

import numpy as np

from despur.core.arrays import row_sums
from despur.core.models.heads import Head
from despur.core.models.model import Explanation, Model, State
from despur.core.models.words import WORD_RULES, WordIds


class Tally(Model):
    methods = ("lrp",)

    def __init__(self, words, odds, classes):
        self.words, self.odds, self.head = words, odds, Head(tuple(classes))

    def state(self):
        return State({"words": self.words.to_array(), "odds": self.odds}, {"classes": self.classes})

    def _ids(self, rows):
        return rows.tokens.translated(self.words.table(rows.tokens.vocabulary))

    def _logits(self, rows):
        return row_sums(self.odds[self._ids(rows)], rows.tokens.offsets).astype(np.float32)

    def _explain(self, rows, rule, targets):
        logits = self._logits(rows)
        targets = logits.argmax(axis=1) if targets is None else targets
        relevance = self.odds[self._ids(rows), np.repeat(targets, rows.tokens.lengths)]
        return Explanation(logits, targets, relevance, np.ones(len(relevance), bool))


def train(spec, data, resources, progress):
    tokens, weights = data.rows.tokens, data.weights * ~data.held_out
    words = WordIds.of(tokens, data.fit, WORD_RULES[None])
    counts = np.ones((len(words), len(data.classes)))
    cells = tokens.translated(words.table(tokens.vocabulary)), np.repeat(data.task.targets, tokens.lengths)
    np.add.at(counts, cells, np.repeat(weights, tokens.lengths))
    logs = np.log(counts / counts.sum(axis=0))
    return Tally(words, (logs - logs.mean(axis=1, keepdims=True)).astype(np.float32), data.classes)


def restore(spec, state, resources):
    return Tally(
        WordIds.from_array(state.arrays["words"], WORD_RULES[None]), state.arrays["odds"], state.facts["classes"]
    )
