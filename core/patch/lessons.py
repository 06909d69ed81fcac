"""What a patch is taught: to stay as it was, to learn the user's rows, and to hold the spurious terms steady."""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array, Mask, RowNumbers, RowsByLabels, sample
from ..corpus.corpus import Corpus
from ..corpus.rows import Rows
from ..corpus.split import Role
from ..corpus.texts import Texts
from ..explain.relevance import affordable
from ..features.filter import filter_of
from ..models.model import Model
from ..models.tops import Examples, States, Top, stacked
from ..proof.shortcuts.reactions import choosing_rows
from .counterfactuals import Copies, Counterfactuals
from .taught import Taught

_STAY_ROWS, _STEADY_ROWS, _SECONDS = 2_000, 250, 15
# Each part's weight, beside 1 for staying. A few rows must not outweigh the corpus, and one must still be learned.
_A_ROW, _PRODUCTION_WEIGHT, _COMPLAINT_WEIGHT, _STEADY_WEIGHT = 0.005, (0.05, 0.3), (0.1, 0.25), 0.05
# Without rows of the user's, holding steady is the whole goal, and there is only one patch to tune.
_ALONE_WEIGHT, _ALONE_BATCH, _ALONE_STEPS = 2.0, 64, 400
# Many pairs are nearly tied, so less of a term's effect may be left. This multiplies the rows and the weight, and its
# square the time.
_EFFORT_FOR_PAIRS = 2
_COPIES_OF_COMPLAINTS, _PARTS = 200, 400
_MOST_REWEIGHTING = 10


def some_records(model: Model, corpus: Corpus, among: RowNumbers, most: int, seconds: float = _SECONDS) -> RowNumbers:
    """A sample of whole records that the model reads in about that time."""
    width = corpus.task.width
    firsts = sample(among[::width], most // width)
    firsts = affordable(model, firsts, corpus.tokens.lengths, seconds / width, least=most // 8 // width)
    return (firsts[:, None] + np.arange(width)).ravel()


class Lesson:
    """There is a patch for each fold that holds the terms steady, and where there are terms, one more that does not."""

    def __init__(
        self,
        model: Model,
        top: Top,
        corpus: Corpus,
        taught: Taught,
        edits: Counterfactuals,
        positive: int,
        is_balanced: bool,
    ) -> None:
        self._model, self._top, self._corpus, self._taught, self._edits = model, top, corpus, taught, edits
        self._states: list[States] = []
        self._effort = _EFFORT_FOR_PAIRS if corpus.task.width > 1 and not len(taught) else 1
        self._steady_rows = _STEADY_ROWS * self._effort
        self.variants = 2 if edits.terms and len(taught) else 1
        self._sees = np.tile(taught.sees, (self.variants, 1))
        self._is_steady = (np.arange(len(self._sees)) < len(taught.sees))[:, None]
        with model.in_full_precision():
            self.taught_rows = self._add(taught.rows)
        self._pairs: list[Examples] = []
        parts = [self._stay(), *self._learn(is_balanced), *self._guarded(positive)]
        if self._pairs:
            steady = _together(self._pairs, _STEADY_WEIGHT if len(taught) else _ALONE_WEIGHT * self._effort)
            steps = _ALONE_STEPS * self._effort**2
            parts.append(steady if len(taught) else replace(steady, batch=_ALONE_BATCH, steps=steps))
        self.parts, self.states = [part for part in parts if len(part.rows)], stacked(self._states)

    def _add(self, rows: Rows) -> RowNumbers:
        start = sum(states.shape[0] for states in self._states)
        self._states += [self._top.states(self._model.prepare(rows))] if len(rows) else []
        return start + np.arange(len(rows))

    def _add_scored(self, rows: Rows) -> tuple[RowNumbers, RowsByLabels]:
        """With the original model's logits."""
        return self._add(rows), self._top.logits(self._states[-1])[0]

    def _stay(self) -> Examples:
        """Toward the model's own answers, since refitting to the corpus's labels loses accuracy."""
        corpus, head = self._corpus, self._top.head
        fit = np.setdiff1d(np.flatnonzero(corpus.roles == Role.FIT), choosing_rows(corpus))
        fit = fit if len(fit) >= _STEADY_ROWS else np.flatnonzero(corpus.roles == Role.FIT)
        holds = filter_of(corpus.rows, self._edits.terms).holds(corpus.rows)
        holders = fit[holds[fit] | holds[corpus.task.partners(fit)]]
        seconds = _SECONDS * self._effort**2
        edited = some_records(self._model, corpus, holders, self._steady_rows, seconds / 4)
        among = np.union1d(some_records(self._model, corpus, fit, _STAY_ROWS, seconds), edited)
        among = kept if len(kept := self._taught.without_copies(corpus, among)) else among
        (places, logits), rivals = self._add_scored(corpus.rows.take(among)), corpus.task.take(among).partners
        is_free = ~np.isin(among, holders) | np.isin(among, edited)
        cleaned = self._without_terms(corpus.rows.take(among[is_free]), places[is_free], logits[is_free])
        steady = logits.copy()
        steady[is_free] = cleaned
        # A row with a term stands twice: as it was scored, and as it would have been without the term.
        rows = np.append(np.arange(len(among)), np.flatnonzero(np.isin(among, edited)))
        is_second, is_pairs = np.arange(len(rows)) >= len(among), corpus.task.width > 1
        scores = [each[rows] - each[rivals(rows)] * is_pairs for each in (logits, steady)]
        counts = np.where(self._is_steady, is_second | ~np.isin(among[rows], holders), ~is_second)
        targets = head.beliefs(np.where(is_second[:, None], scores[1], scores[0]))
        return Examples(places[rows], places[rivals(rows)] if is_pairs else None, targets, _shared(counts, 1), 32)

    def _without_terms(self, rows: Rows, places: RowNumbers, logits: RowsByLabels) -> RowsByLabels:
        """The logits of the rows' copies. It also ties each row to its copies."""
        cleaned = logits.copy()
        more = () if len(self._taught) else self._edits.of_worst_members(rows, self._steady_rows // 2)
        for copies in (*self._edits.of(rows, insertions=self._steady_rows), *more):
            added, theirs = self._add_scored(copies.rows)
            self._tie(copies, added, places, np.ones((len(self._sees), len(rows)), bool))
            if copies.kind != "inserted":
                cleaned[copies.origins] = np.where(copies.labels > 0, theirs, cleaned[copies.origins])
        return cleaned

    def _learn(self, is_balanced: bool) -> list[Examples]:
        taught, parts = self._taught, []
        for is_complaint, limits, batch in ((True, _COMPLAINT_WEIGHT, 12), (False, _PRODUCTION_WEIGHT, 24)):
            among = np.flatnonzero(taught.is_complaint == is_complaint)
            if not len(among):
                continue
            rows, owners, counts = [self.taught_rows[among]], [among], [self._sees[:, among] * 1.0]
            if is_balanced and not is_complaint:
                counts = [_balanced(counts[0], taught.task.strata[among])]
            swaps = max(_COPIES_OF_COMPLAINTS // len(among), 1) if is_complaint else 1
            edited = among if is_complaint else among[: 4 * _STEADY_ROWS]
            for copies in self._edits.of(taught.rows.take(edited), swaps):
                added = self._add(copies.rows)
                self._tie(copies, added, self.taught_rows[edited], self._sees[:, edited])
                # What is right for a complaint is right for it with another member of the set.
                if is_complaint and copies.kind == "swapped":
                    shares = 1 / np.bincount(copies.origins)[copies.origins]
                    rows, owners = [*rows, added], [*owners, among[copies.origins]]
                    counts.append(self._sees[:, owners[-1]] * self._is_steady * shares)
            owner, weight = np.concatenate(owners), np.clip(_A_ROW * len(among), *limits)
            against = self.taught_rows[taught.task.partners(owner)] if taught.task.width > 1 else None
            targets = self._top.head.targets(taught.task)[owner]
            parts.append(Examples(np.concatenate(rows), against, targets, _shared(np.hstack(counts), weight), batch))
        return parts

    def _guarded(self, positive: int) -> list[Examples]:
        """For false alarms. Any part of a harmless text is harmless, and so are two together. But one with a harmful
        text added must stay flagged, and so must parts of harmful texts, or the patch would open a way past the model.
        """
        corpus, taught, rng = self._corpus, self._taught, random.Random(0)
        owners = np.flatnonzero(taught.is_complaint & ~taught.task.has(positive))
        harmful = np.flatnonzero((corpus.roles == Role.FIT) & corpus.task.has(positive))
        if not (len(owners) and len(harmful)) or corpus.task.width > 1 or len(corpus.texts.fields) > 1:
            return []
        weight = np.clip(_A_ROW * len(owners), *_COMPLAINT_WEIGHT)
        owners = np.resize(owners, max(min(10 * len(owners), _COPIES_OF_COMPLAINTS), len(owners)))
        texts, others = taught.texts.take(owners).cells(), np.random.default_rng(0).permutation(len(owners))[::3]
        attacks = corpus.texts.take(some_records(self._model, corpus, harmful, _PARTS, _SECONDS / 4)).cells()
        joined = [f"{texts[at]} {texts[other]}" for at, other in enumerate(others.tolist())]
        places, _ = self._add_texts([*(_part_of(text, rng) for text in texts), *joined])
        first, second = np.append(owners, owners[: len(others)]), np.append(owners, owners[others])
        targets, sees = self._top.head.targets(taught.task), self._sees[:, first] & self._sees[:, second]
        parts = [
            Examples(
                places,
                None,
                np.maximum(targets[first], targets[second] * (corpus.task.loss == "each")),
                _shared(sees, 2 * weight),
                12,
            )
        ]
        appended = [" ".join((text, rng.choice(attacks))[:: rng.choice((1, 1, -1))]) for text in texts]
        cut = [_part_of(attacks[at % len(attacks)], random.Random(at)) for at in range(_PARTS)]
        for added, counts, share in (
            (appended, self._sees[:, owners], 0.3 * weight),
            (cut, np.ones((len(sees), _PARTS)), 0.5),
        ):
            places, logits = self._add_texts(added)
            parts.append(Examples(places, None, self._top.head.beliefs(logits), _shared(counts, share), 12))
        return parts

    def _add_texts(self, texts: Sequence[str]) -> tuple[RowNumbers, RowsByLabels]:
        corpus = self._corpus
        return self._add_scored(Rows.of(Texts.of(texts, corpus.texts.fields), corpus.tokens.vocabulary.tokenizer))

    def _tie(self, copies: Copies, added: RowNumbers, places: RowNumbers, sees: Mask) -> None:
        counts, targets = sees[:, copies.origins] & self._is_steady, np.tile(copies.labels, (len(added), 1))
        self._pairs.append(Examples(places[copies.origins], added, targets, counts, 16, is_steady=True))


def _part_of(text: str, rng: random.Random) -> str:
    """A run of most of its words."""
    words = text.split()
    size = max(3, int(len(words) * rng.uniform(0.5, 0.9)))
    start = rng.randint(0, max(len(words) - size, 0))
    return " ".join(words[start : start + size])


def _balanced(counts: Array, labels: Array) -> Array:
    """Weight each patch's rows so that the labels count alike, or it would learn that a rare label never occurs."""
    sizes = np.array([np.bincount(labels, seen) for seen in counts])
    even = sizes.sum(axis=1, keepdims=True) / np.maximum((sizes > 0).sum(axis=1, keepdims=True), 1)
    return counts * np.minimum(even / np.maximum(sizes, 1), _MOST_REWEIGHTING)[:, labels]


def _shared(counts: Array, weight: float) -> Array:
    """Each patch's examples share the weight."""
    return np.asarray(weight * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9))


def _together(pairs: Sequence[Examples], weight: float) -> Examples:
    rows, against, targets = (
        np.concatenate([getattr(it, name) for it in pairs]) for name in ("rows", "against", "targets")
    )
    weights = _shared(np.hstack([part.weights for part in pairs]), weight)
    return replace(pairs[0], rows=rows, against=against, targets=targets, weights=weights)
