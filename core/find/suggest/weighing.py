"""Gathers every signal of some terms, with whichever models there are."""

from collections.abc import Callable, Sequence

import numpy as np

from despur.core.arrays import Array, Mask, offsets_of, row_sums
from despur.core.corpus.corpus import Corpus

from .belief import SIGNALS, Beliefs, spelling_vectors, stake
from .clues import TermClues
from .concepts import EXAMPLES
from .meaning import MANNER, neutral_words, question
from .neighbours import centred, common_words, neighbours_lean

Embed = Callable[[Sequence[str]], Array]
"""Gives texts × dimensions of embeddings."""
Ask = Callable[[Sequence[str]], Array]
"""Gives, for each question, the logit of yes less that of no. NaN where the model cannot read it."""

# With fewer common words, a term has no neighbours worth asking.
_MIN_WORDS = 40
# A label's variance of a signal is smoothed by so many imaginary terms, which have the mean square of all labels.
_PRIOR_TERMS = 5
# A function word is in every kind of row, and little comes of repairing one, so its stake loses this share.
_FUNCTION_WORD_DISCOUNT = 0.7


class Weighing:
    """The signals of some terms. It starts with the corpus's clues, and each model that can be had adds its own.

    The first `candidate_count` subjects set each signal's scale, so that no answer depends on what else was asked.
    `descriptions` says what each label means, or None where that is unknown.
    """

    def __init__(
        self, corpus: Corpus, subjects: Sequence[TermClues], candidate_count: int, descriptions: Sequence[str | None]
    ) -> None:
        self.subjects = subjects
        self._corpus = corpus
        self._is_preference_data = corpus.task.width > 1
        self._descriptions: Sequence[str | None] = [MANNER] * 2 if self._is_preference_data else descriptions
        self._is_candidate = np.arange(len(subjects)) < candidate_count
        self._labels = np.array([subject.label for subject in subjects], np.int64)
        self.words, self._word_log_odds = common_words(corpus)

        # The models are asked about wordings, of which a subject may have none or several.
        self._wordings = [wording for subject in subjects for wording in subject.wordings]
        self._wording_offsets = offsets_of(np.array([len(subject.wordings) for subject in subjects], np.int64))
        self._wording_labels = np.repeat(self._labels, np.diff(self._wording_offsets))

        self._signals = {name: np.array([subject.clues.get(name, np.nan) for subject in subjects]) for name in SIGNALS}
        self._subject_vectors = spelling_vectors([subject.term for subject in subjects])
        # The embeddings of `words` and of the known concepts' examples, once there is an encoder.
        self.word_vectors: Array = np.empty((0, 0), np.float32)
        self.examples: Array = np.empty((0, 0), np.float32)

    def add_neighbours(self, embed: Embed) -> None:
        """Add the signals "neighbours" and "likeness" by an encoder, whose vectors then say which terms are alike."""
        if len(self.words) < _MIN_WORDS or not self._wordings:
            return
        label_texts = [description or "" for description in self._descriptions]
        embeddings = embed([*self.words, *self._wordings, *label_texts, *EXAMPLES])
        cuts = np.cumsum([len(self.words), len(self._wordings), len(label_texts)])
        of_words, of_wordings, of_labels, of_examples = np.split(embeddings, cuts)
        self.word_vectors = centred(of_words, of_words)
        self.examples = centred(of_examples, of_words)
        wording_vectors = centred(of_wordings, of_words)
        label_vectors = centred(of_labels, of_words)

        labels = self._wording_labels
        leans = neighbours_lean(self.word_vectors, self._word_log_odds, wording_vectors, labels, self._is_own_word())
        self._signals["neighbours"] = self._standardised(leans)

        cosines = (wording_vectors * label_vectors[labels]).sum(axis=1)
        is_undescribed = [self._descriptions[label] in (None, MANNER) for label in labels.tolist()]
        self._signals["likeness"] = self._standardised(np.where(is_undescribed, np.nan, cosines))

        sums = row_sums(wording_vectors, self._wording_offsets).astype(np.float32)
        self._subject_vectors = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)

    def add_meaning(self, ask: Ask) -> None:
        """Add the signal "meaning" by a language model, or "manner" for preference data."""
        scores = self._standardised(self._answers(ask))
        if self._is_preference_data:
            self._signals["manner"] = np.clip(scores - 0.5, -1, 2)
            # Compliments all go with being chosen, so that is no sign of being genuine.
            is_manner = scores > 0.5
            self._signals["neighbours"][is_manner] = np.nan
            self._signals["strength"][is_manner] = np.nan
            return
        sets_scale = ~np.isnan(scores) & self._is_candidate
        # The model says yes more readily to some descriptions. Half of a label's difference is put down to that.
        for label in np.unique(self._labels[sets_scale]).tolist():
            of_label = self._labels == label
            excess = scores[sets_scale & of_label].mean() - scores[sets_scale].mean()
            self._signals["meaning"][of_label] = scores[of_label] - excess / 2

    @property
    def unread(self) -> list[str]:
        """The terms in words whose meaning was not judged, though their label is described."""
        is_unknown = np.isnan(self._signals["manner" if self._is_preference_data else "meaning"])
        return [
            subject.term
            for index, subject in enumerate(self.subjects)
            if is_unknown[index] and subject.wordings and self._descriptions[subject.label]
        ]

    def beliefs(self, flips: Array) -> Beliefs:
        """Return the signals that were gathered. `flips` is the share of predictions that each subject changes."""
        subjects = self.subjects
        stakes = [self._stake(subject, rate) for subject, rate in zip(subjects, flips.tolist(), strict=True)]
        return Beliefs(
            terms=[subject.term for subject in subjects],
            labels=[self._corpus.classes[subject.label] for subject in subjects],
            rows=np.array([len(subject.rows) for subject in subjects], np.int64),
            stakes=np.array(stakes),
            signals=np.column_stack(list(self._signals.values())),
            vectors=self._subject_vectors,
        )

    def _stake(self, subject: TermClues, flip_rate: float) -> float:
        corpus = self._corpus
        rows = corpus.one_per_group(subject.rows)
        hits = int(corpus.task.has(subject.label, rows).sum())
        weight = 1 - _FUNCTION_WORD_DISCOUNT * subject.clues["function word"]
        return weight * stake(hits, len(rows), corpus.priors[subject.label], flip_rate)

    def _answers(self, ask: Ask) -> Array:
        """Return how much more readily the model says yes of each wording than of neutral words, or NaN."""
        neutral = neutral_words(self.words, self._word_log_odds)
        answers = np.full(len(self._wordings), np.nan)
        for label, description in enumerate(self._descriptions):
            of_label = np.flatnonzero(self._wording_labels == label)
            if not description or not len(of_label):
                continue
            wordings = [self._wordings[index] for index in of_label]
            logits = ask([question(text, description) for text in (*neutral, *wordings)])
            neutral_logits = logits[: len(neutral)]
            neutral_logits = neutral_logits[~np.isnan(neutral_logits)]
            baseline = neutral_logits.mean() if len(neutral_logits) else np.nan
            answers[of_label] = logits[len(neutral) :] - baseline
        return answers

    def _is_own_word(self) -> Mask:
        """Return wordings × words: whether each common word is a form of a word of the wording.

        Another form of the same word leans as it does for the same reason, good or bad.
        """
        vocabulary = self._corpus.tokens.vocabulary
        words_by_stem: dict[str, list[int]] = {}
        for index, word in enumerate(self.words):
            words_by_stem.setdefault(vocabulary.known_stem(word) or word, []).append(index)
        is_own_word = np.zeros((len(self._wordings), len(self.words)), bool)
        for index, wording in enumerate(self._wordings):
            for word in vocabulary.tokenizer.words(wording):
                is_own_word[index, words_by_stem.get(vocabulary.known_stem(word) or word, [])] = True
        return is_own_word

    def _standardised(self, values: Array) -> Array:
        """Return each subject's mean over its wordings, in standard deviations among the candidates of its label."""
        sizes = np.diff(self._wording_offsets)
        means = np.where(sizes > 0, row_sums(values, self._wording_offsets) / np.maximum(sizes, 1), np.nan)
        sets_scale = ~np.isnan(means) & self._is_candidate
        mean_square = np.mean(means[sets_scale] ** 2) if sets_scale.any() else 1.0
        scores = means.copy()
        for label in np.unique(self._labels).tolist():
            of_label = self._labels == label
            known = means[sets_scale & of_label]
            deviations = known - known.sum() / max(len(known), 1)
            variance = ((deviations**2).sum() + _PRIOR_TERMS * mean_square) / (len(known) + _PRIOR_TERMS)
            scores[of_label] /= np.sqrt(variance) + 1e-9
        return scores
