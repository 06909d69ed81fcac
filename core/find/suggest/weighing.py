"""Gathers every signal of some terms, with whichever models there are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array, Mask, offsets_of, row_sums
from despur.core.corpus.corpus import Corpus

from .belief import SIGNALS, Beliefs, spelling_vectors, stake
from .clues import TermClues
from .concepts import EXAMPLES
from .meaning import MANNER, neutral_words, question
from .neighbours import centred, common_words, neighbours_lean

Embed = Callable[[Sequence[str]], Array]
Ask = Callable[[Sequence[str]], Array]
"""For each question, the logit of yes less that of no. NaN where the model cannot read it."""
_LEAST_WORDS = 40


@dataclass
class Weighing:
    corpus: Corpus
    subjects: Sequence[TermClues]
    candidates: int
    """How many of the first subjects set each signal's scale, so that no answer depends on what else was asked."""
    descriptions: Sequence[str | None]

    def __post_init__(self) -> None:
        self._is_of_manner = self.corpus.task.width > 1
        self.descriptions = [MANNER] * 2 if self._is_of_manner else self.descriptions
        self.words, self._odds = common_words(self.corpus)
        self._labels = np.array([subject.label for subject in self.subjects], np.int64)
        self._wordings = [wording for subject in self.subjects for wording in subject.wordings]
        self._offsets = offsets_of(np.array([len(subject.wordings) for subject in self.subjects], np.int64))
        self._owners = np.repeat(self._labels, np.diff(self._offsets))
        self.signals = {
            name: np.array([subject.clues.get(name, np.nan) for subject in self.subjects]) for name in SIGNALS
        }
        self.vectors = spelling_vectors([subject.term for subject in self.subjects])
        self.word_vectors = self.examples = np.empty((0, 0), np.float32)

    def add_neighbours(self, embed: Embed) -> None:
        if len(self.words) < _LEAST_WORDS or not self._wordings:
            return
        texts = [self.words, self._wordings, [description or "" for description in self.descriptions], EXAMPLES]
        raw = np.split(embed([text for own in texts for text in own]), np.cumsum(list(map(len, texts)))[:-1])
        self.word_vectors, terms, labels, self.examples = (centred(own, raw[0]) for own in raw)
        leans = neighbours_lean(self.word_vectors, self._odds, terms, self._owners, self._own_words())
        likeness = np.where(
            [self.descriptions[owner] in (None, MANNER) for owner in self._owners.tolist()],
            np.nan,
            (terms * labels[self._owners]).sum(axis=1),
        )
        self.signals |= {"neighbours": self._scaled(leans), "likeness": self._scaled(likeness)}
        sums = row_sums(terms, self._offsets).astype(np.float32)
        self.vectors = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)

    def add_meaning(self, ask: Ask) -> None:
        neutral, answers = neutral_words(self.words, self._odds), np.full(len(self._wordings), np.nan)
        for label, description in enumerate(self.descriptions):
            if description and len(own := np.flatnonzero(self._owners == label)):
                said = ask([question(word, description) for word in (*neutral, *(self._wordings[at] for at in own))])
                usual = said[: len(neutral)][~np.isnan(said[: len(neutral)])]
                answers[own] = said[len(neutral) :] - (usual.mean() if len(usual) else np.nan)
        scaled = self._scaled(answers)
        if self._is_of_manner:
            self.signals["manner"] = np.clip(scaled - 0.5, -1, 2)
            # Compliments all go with being chosen, so that is no sign of being genuine.
            self.signals["neighbours"][scaled > 0.5] = self.signals["strength"][scaled > 0.5] = np.nan
            return
        is_scale = ~np.isnan(scaled) & (np.arange(len(scaled)) < self.candidates)
        # The model says yes more readily to some descriptions. Half of a label's difference is put down to that.
        for label in np.unique(self._labels[is_scale]).tolist():
            excess = scaled[is_scale & (self._labels == label)].mean() - scaled[is_scale].mean()
            self.signals["meaning"][self._labels == label] = scaled[self._labels == label] - excess / 2

    @property
    def unread(self) -> list[str]:
        """Terms in words, whose meaning was not judged though their label is described."""
        pairs = zip(self.subjects, np.isnan(self.signals["manner" if self._is_of_manner else "meaning"]), strict=True)
        return [own.term for own, is_unknown in pairs if is_unknown and own.wordings and self.descriptions[own.label]]

    def beliefs(self, flips: Array) -> Beliefs:
        corpus, subjects = self.corpus, self.subjects
        # A function word is in every kind of row, and little comes of repairing one.
        stakes = [
            (1 - 0.7 * own.clues["function word"])
            * stake(int(corpus.task.has(own.label, rows).sum()), len(rows), corpus.priors[own.label], turned)
            for own, turned in zip(subjects, flips.tolist(), strict=True)
            for rows in [corpus.one_a_group(own.rows)]
        ]
        return Beliefs(
            [subject.term for subject in subjects],
            [corpus.classes[subject.label] for subject in subjects],
            np.array([len(subject.rows) for subject in subjects], np.int64),
            np.array(stakes),
            np.column_stack(list(self.signals.values())),
            self.vectors,
        )

    def _own_words(self) -> Mask:
        """Wordings × words. Another form of the same word leans as it does for the same reason, good or bad."""
        vocabulary, places = self.corpus.tokens.vocabulary, dict[str, list[int]]()
        for at, word in enumerate(self.words):
            places.setdefault(vocabulary.known_stem(word) or word, []).append(at)
        is_own = np.zeros((len(self._wordings), len(self.words)), bool)
        for at, wording in enumerate(self._wordings):
            for word in vocabulary.tokenizer.words(wording):
                is_own[at, places.get(vocabulary.known_stem(word) or word, [])] = True
        return is_own

    def _scaled(self, values: Array) -> Array:
        """From wordings to subjects, in standard deviations among the candidates of each label."""
        sizes = np.diff(self._offsets)
        means = np.where(sizes > 0, row_sums(values, self._offsets) / np.maximum(sizes, 1), np.nan)
        known = ~np.isnan(means) & (np.arange(len(means)) < self.candidates)
        overall = np.mean(means[known] ** 2) if known.any() else 1.0
        scaled = means.copy()
        for label in np.unique(self._labels).tolist():
            own = means[known & (self._labels == label)]
            variance = (((own - own.sum() / max(len(own), 1)) ** 2).sum() + 5 * overall) / (len(own) + 5)
            scaled[self._labels == label] /= np.sqrt(variance) + 1e-9
        return scaled
