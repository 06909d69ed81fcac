"""One corpus made ready for despur's CNN and for its peers alike."""

from dataclasses import replace

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.split import Role
from despur.core.models.cnn.network import CnnSettings, Learner, Weights
from despur.core.models.spec import ModelSpec
from despur.core.models.words import WORD_RULES, WordIds

from .peers import BATCH_SIZE, LENGTH, PaddedRows, PlainTrainer


class Contest:
    def __init__(self, corpus: Corpus, preset: str | None = None) -> None:
        self.corpus, self.settings = corpus, replace(CnnSettings.of(ModelSpec()), batch_size=BATCH_SIZE)
        self.words = WordIds.of(corpus.tokens, corpus.train, replace(WORD_RULES[preset], length=LENGTH))
        self.rows, self.training_rows = map(self.words.encode, (corpus.tokens, corpus.tokens.take(corpus.train)))

    def learner(self, seed: int = 0) -> Learner:
        """Return an untrained model of the corpus."""
        weights = Weights.initial(self.settings, len(self.words), 1, np.random.default_rng(seed))
        return Learner(weights, self.rows, self.corpus.task.targets, np.ones(len(self.rows), np.float32), seed)

    def peer(self, bucketed: bool, device: str = "cpu") -> PlainTrainer:
        return PlainTrainer(len(self.words), PaddedRows(self.rows, device), self.corpus.task.targets, bucketed)

    def order(self, epoch: int) -> Array:
        return np.random.default_rng(epoch).permutation(np.flatnonzero(self.corpus.roles == Role.FIT))

    def accuracy(self, logits_by_epoch: list[Array]) -> tuple[float, int]:
        """On the test rows, at the epoch that does best on the validation rows, and that epoch."""
        correct = (np.array(logits_by_epoch) > 0) == self.corpus.task.targets
        best = int(correct[:, self.corpus.validation].mean(axis=1).argmax())
        return float(correct[best, self.corpus.test].mean()), best + 1
