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
    """A corpus as word ids, with the settings that despur's CNN and its PyTorch peer share."""

    def __init__(self, corpus: Corpus, preset: str | None = None) -> None:
        self.corpus = corpus
        self.settings = replace(CnnSettings.of(ModelSpec()), batch_size=BATCH_SIZE)
        self.words = WordIds.of(corpus.tokens, corpus.train, replace(WORD_RULES[preset], length=LENGTH))
        self.rows = self.words.encode(corpus.tokens)
        self.training_rows = self.words.encode(corpus.tokens.take(corpus.train))

    def learner(self, seed: int = 0) -> Learner:
        """Return an untrained model of the corpus."""
        weights = Weights.initial(self.settings, len(self.words), 1, np.random.default_rng(seed))
        return Learner(weights, self.rows, self.corpus.task.targets, np.ones(len(self.rows), np.float32), seed)

    def peer(self, bucketed: bool, device: str = "cpu") -> PlainTrainer:
        """Return an untrained PyTorch model of the corpus, with its optimiser."""
        return PlainTrainer(len(self.words), PaddedRows(self.rows, device), self.corpus.task.targets, bucketed)

    def order(self, epoch: int) -> Array:
        """Return the rows to fit on, in an epoch's random order."""
        return np.random.default_rng(epoch).permutation(np.flatnonzero(self.corpus.roles == Role.FIT))

    def accuracy(self, logits_by_epoch: list[Array]) -> tuple[float, int]:
        """Return the test accuracy at the epoch that does best on the validation rows, and that epoch, from 1."""
        correct = (np.array(logits_by_epoch) > 0) == self.corpus.task.targets
        best = int(correct[:, self.corpus.validation].mean(axis=1).argmax())
        return float(correct[best, self.corpus.test].mean()), best + 1
