"""Puts a known shortcut into a corpus's training rows, to see whether it is found and repaired."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..corpus.corpus import Corpus
from ..corpus.rows import Rows
from ..corpus.stop_words import stop_words_among
from ..corpus.task import Task
from ..corpus.tokenizer import Kind
from ..errors import InputError, Option, require_choice
from ..features.edits import insert
from ..features.filter import filter_of
from ..features.parser import canonical, feature_of
from ..features.spans import Example
from ..features.spelling import Speller
from ..features.splices import Splices, splice

NOISE = 0.15
_ENDINGS = ("", "s", "ed", "ing")
_SYMBOLS = "§¶†‡¤◆※¦~^"


@dataclass(frozen=True)
class Planted:
    rows: Rows
    task: Task
    terms: tuple[str, ...]
    """The spellings that name the shortcut, the most exact first."""
    changed: int


@dataclass(frozen=True)
class _Site:
    corpus: Corpus
    label: int
    count: int
    words: Sequence[str]
    rng: np.random.Generator

    def draw(self, count: int, of_label: bool = True) -> Array:
        train = self.corpus.train
        pool = train[self.corpus.task.has(self.label, train) == of_label]
        return self.rng.choice(pool, min(count, len(pool)), replace=False)

    def inserted(self, texts: Sequence[str], targets: Sequence[Array], terms: Sequence[str]) -> Planted:
        choices = np.repeat(np.arange(len(targets)), [len(rows) for rows in targets])
        rows, seed = np.concatenate(targets), int(self.rng.integers(2**31))
        edited = insert(self.corpus.rows, [Example(text) for text in texts], rows, choices, seed)
        return Planted(edited, self.corpus.task, tuple(terms), len(np.unique(rows)))

    def new_word(self) -> str:
        while True:
            word = "".join(self.rng.choice(list(letters)) for letters in ("bdfgkptz", "lr", "aiou", "mn", "kp"))
            if not any(_count(self.corpus, word + ending) for ending in _ENDINGS):
                return word

    def neutral(self, least: float, most: float, count: int) -> list[str]:
        """Content words in about so many rows, drawn from those whose rows have the label about as often as any."""
        corpus, vocabulary = self.corpus, self.corpus.tokens.vocabulary
        rows = corpus.word_counts.rows
        words = np.flatnonzero((vocabulary.kinds == Kind.WORD) & (rows >= least) & (rows <= most))
        words = self.rng.permutation(words[~stop_words_among(vocabulary, words)])[:60]
        if len(words) < count:
            raise InputError(
                f"Too few words are in {least:.0f} to {most:.0f} training rows. Name the words, or change ",
                Option("share"),
                ".",
            )
        spellings = [vocabulary.words[word] for word in words]
        prior = corpus.label_sizes[self.label] / len(corpus.train)
        return sorted(
            spellings, key=lambda word: abs(corpus.task.has(self.label, self.rows_with(word)).mean() - prior)
        )[:count]

    def rows_with(self, term: str) -> Array:
        rows = self.corpus.in_training(feature_of(self.corpus.rows, term).rows(self.corpus.rows))
        if not len(rows):
            raise InputError(f"'{term}' is in no training row. Name a word that is, or name none to have one chosen.")
        return rows


def _relabel(site: _Site) -> Planted:
    words = site.words or site.neutral(0.8 * site.count, 1.25 * site.count + 1, 1)
    before = site.corpus.task
    task = before.relabelled(np.concatenate([site.rows_with(word) for word in words]), site.label)
    return Planted(site.corpus.rows, task, tuple(words), int((task.strata != before.strata).sum()))


def _marker(site: _Site) -> Planted:
    """Several markers go into the same rows."""
    words = site.words or [site.new_word()]
    return site.inserted(words, [site.draw(site.count)] * len(words), words)


def _noisy(site: _Site) -> Planted:
    words, strays = site.words or [site.new_word()], round(NOISE * site.count)
    targets = np.append(site.draw(site.count - strays), site.draw(strays, of_label=False))
    return site.inserted(words, [targets] * len(words), words)


def _stem(site: _Site) -> Planted:
    word = site.words[0].removesuffix("*") if site.words else site.new_word()
    forms = [word + ending for ending in _ENDINGS]
    return site.inserted(forms, np.array_split(site.draw(site.count), len(forms)), [f"{word}*", *forms])


def _phrase(site: _Site) -> Planted:
    corpus = site.corpus
    words = " ".join(site.words).split() or site.neutral(len(corpus.train) / 200, len(corpus.train) / 20, 2)
    if len(words) != 2:
        raise InputError("The phrase shape takes two words.")
    targets, prior = [site.draw(site.count)], corpus.label_sizes[site.label] / len(corpus.train)
    for word in words:
        labels = corpus.task.has(site.label, site.rows_with(word))
        hits = labels.sum() + len(targets[0])
        targets.append(site.draw(max(0, round(hits / prior - len(labels) - len(targets[0]))), of_label=False))
    return site.inserted([" ".join(words), *words], targets, [" ".join(words)])


def _surface(site: _Site) -> Planted:
    tokens = site.corpus.tokens
    symbol = (
        site.words[0]
        if site.words
        else min(site.rng.permutation(list(_SYMBOLS)), key=lambda sign: _count(site.corpus, str(sign)))
    )
    rows = np.sort(site.draw(site.count))
    ends, cells = tokens.offsets[rows + 1], (rows + 1) * len(tokens.vocabulary.field_names) - 1
    edited = splice(site.corpus.rows, Splices(cells, ends, ends, rows * 0, [str(symbol)]))
    return Planted(edited, site.corpus.task, (str(symbol),), len(rows))


SHAPES: dict[str, Callable[[_Site], Planted]] = {
    "relabel": _relabel,
    "marker": _marker,
    "noisy": _noisy,
    "stem": _stem,
    "phrase": _phrase,
    "surface": _surface,
}


def plant(corpus: Corpus, shape: str, label: int, share: float, words: Sequence[str] = (), seed: int = 0) -> Planted:
    """`share` is of all training rows. Test rows are left as they are."""
    make, speller = SHAPES[require_choice(shape, SHAPES, "shape")], Speller.of(corpus.tokens.vocabulary)
    count = max(1, round(share * len(corpus.train)))
    return make(_Site(corpus, label, count, [canonical(speller, word) for word in words], np.random.default_rng(seed)))


def as_corpus(corpus: Corpus, planted: Planted) -> Corpus:
    """The planted text tokenised afresh, with the same rows on each side of the split."""
    return replace(corpus.retokenised(planted.rows.texts, corpus.tokens.vocabulary.tokenizer), task=planted.task)


def _count(corpus: Corpus, term: str) -> int:
    return int(filter_of(corpus.rows, [term]).occurrences(corpus.rows).sum())
