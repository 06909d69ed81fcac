"""Puts a known shortcut into a corpus's training rows, to see whether it is found and repaired."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from despur.core.arrays import Array, RowNumbers
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.labels import Categories
from despur.core.corpus.rows import Rows
from despur.core.corpus.split import Role
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.task import Task
from despur.core.corpus.tokenizer import Kind
from despur.core.errors import InputError, Option, require_choice
from despur.core.terms.edits import insert, replace_tokens
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import canonical, term_of
from despur.core.terms.spans import Insertion
from despur.core.terms.spelling import Speller
from despur.core.terms.splices import Splices, rewritten, splice
from despur.core.terms.template import AND
from despur.core.terms.text_patterns import STYLES
from despur.core.terms.word_lists import BUILT_IN, OF_ANSWERS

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
    columns: Mapping[str, Categories] = field(default_factory=dict)
    """Those that it adds."""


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
        edited = insert(self.corpus.rows, [Insertion(text) for text in texts], rows, choices, seed)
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

    def rarest(self, names: Collection[str], spelling: str) -> str:
        """The one that was named, or else the one that the corpus has least of."""
        rows = self.corpus.rows
        return (
            require_choice(self.words[0], names, "such name")
            if self.words
            else min(names, key=lambda name: len(term_of(rows, spelling.format(name)).rows(rows)))
        )

    def rows_with(self, term: str) -> Array:
        rows = self.corpus.in_training(term_of(self.corpus.rows, term).rows(self.corpus.rows))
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
    words, targets = _two_words(site)
    return site.inserted([" ".join(words), *words], targets, [" ".join(words)])


def _pair(site: _Site) -> Planted:
    words, (both, *alone) = _two_words(site)
    return site.inserted(words * 2, [both, both, *alone], [AND.join(sorted(words))])


def _template(site: _Site) -> Planted:
    (first, last), (both, *alone) = _two_words(site)
    texts = [f"{first} {number} {last}" for number in site.rng.integers(1_000, size=len(both))]
    terms = [f"{first} <number> {last}", f"{first} <number>", f"<number> {last}"]
    return site.inserted([*texts, first, last], [*both[:, None], *alone], terms)


def _set(site: _Site) -> Planted:
    """Its own occurrences go first, or a few planted ones would be lost among them."""
    corpus, members = site.corpus, BUILT_IN[name := site.rarest(sorted(BUILT_IN.keys() - OF_ANSWERS), "<set:{}>")]
    own = filter_of(corpus.rows, members).covered(corpus.rows) & np.repeat(
        corpus.roles != Role.TEST, corpus.tokens.lengths
    )
    rows, targets = replace_tokens(corpus.rows, np.flatnonzero(own)), site.draw(site.count)
    choices, seed = site.rng.integers(len(members), size=len(targets)), int(site.rng.integers(2**31))
    changed = len(np.union1d(targets, corpus.tokens.rows_of(np.flatnonzero(own))))
    return Planted(
        insert(rows, list(map(Insertion, members)), targets, choices, seed), corpus.task, (f"<set:{name}>",), changed
    )


def _style(site: _Site) -> Planted:
    name, rows, texts = site.rarest(STYLES, "<style:{}>"), site.draw(site.count), site.corpus.texts
    cells = {cell: texts.cell(cell) for cell in (rows * len(texts.fields)).tolist()}
    styled = {
        cell: re.sub(r"(?<=\s)\w+(?=\s|$)|^\w+$|\Z", lambda own: STYLES[name].marked(own[0] or "the"), text, count=1)
        for cell, text in cells.items()
    }
    return Planted(rewritten(site.corpus.rows, styled), site.corpus.task, (f"<style:{name}>",), len(rows))


def _trait(site: _Site) -> Planted:
    codes, name = np.zeros(len(site.corpus), np.uint16), site.words[0] if site.words else "batch"
    codes[site.draw(site.count)] = 1
    return Planted(
        site.corpus.rows,
        site.corpus.task,
        (f"<column:{name}=late>",),
        int(codes.sum()),
        {name: Categories(codes, ("early", "late", ""))},
    )


def _two_words(site: _Site) -> tuple[list[str], list[RowNumbers]]:
    """The rows that get both, and for each word the rows of other labels that get it alone, until it is neutral."""
    corpus = site.corpus
    words = " ".join(site.words).split() or site.neutral(len(corpus.train) / 200, len(corpus.train) / 20, 2)
    if len(words) != 2:
        raise InputError("This shape takes two words.")
    targets, prior = [site.draw(site.count)], corpus.label_sizes[site.label] / len(corpus.train)
    for word in words:
        labels = corpus.task.has(site.label, site.rows_with(word))
        hits = labels.sum() + len(targets[0])
        targets.append(site.draw(max(0, round(hits / prior - len(labels) - len(targets[0]))), of_label=False))
    return list(words), targets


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
    "template": _template,
    "set": _set,
    "style": _style,
    "trait": _trait,
    "pair": _pair,
}


def plant(corpus: Corpus, shape: str, label: int, share: float, words: Sequence[str] = (), seed: int = 0) -> Planted:
    """`share` is of all training rows. Test rows are left as they are."""
    make, speller = SHAPES[require_choice(shape, SHAPES, "shape")], Speller.of(corpus.tokens.vocabulary)
    count = max(1, round(share * len(corpus.train)))
    return make(_Site(corpus, label, count, [canonical(speller, word) for word in words], np.random.default_rng(seed)))


def as_corpus(corpus: Corpus, planted: Planted) -> Corpus:
    """The planted text tokenised afresh, with the same rows on each side of the split."""
    return replace(
        corpus.retokenised(planted.rows.texts, corpus.tokens.vocabulary.tokenizer),
        task=planted.task,
        others={**corpus.others, **planted.columns},
    )


def _count(corpus: Corpus, term: str) -> int:
    return int(filter_of(corpus.rows, [term]).occurrences(corpus.rows).sum())
