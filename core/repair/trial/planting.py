"""Puts a known shortcut into a corpus's training rows, to see whether it is found and repaired."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from despur.core.arrays import RowNumbers
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.labels import Categories
from despur.core.corpus.rows import Rows
from despur.core.corpus.split import Role
from despur.core.corpus.task import Task
from despur.core.errors import InputError, require_choice
from despur.core.terms.edits import insert, replace_tokens
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import canonical
from despur.core.terms.spans import Insertion
from despur.core.terms.spelling import Speller
from despur.core.terms.splices import Splices, rewritten, splice
from despur.core.terms.template import AND
from despur.core.terms.text_patterns import STYLES
from despur.core.terms.word_lists import BUILT_IN, OF_ANSWERS

from .planting_site import ENDINGS, PlantingSite

# The share of a noisy marker's rows that have another label.
NOISE = 0.15
# The shape `surface` appends the one of these that the corpus has least of.
_SYMBOLS = "§¶†‡¤◆※¦~^"
# Where a style goes: on the first word that stands between spaces or ends the text, on a lone word, or else at the end.
_PLACE_FOR_A_STYLE = re.compile(r"(?<=\s)\w+(?=\s|$)|^\w+$|\Z")


@dataclass(frozen=True)
class Planted:
    """The rows and the labels of a whole corpus, with a shortcut planted in them."""

    rows: Rows
    task: Task
    terms: tuple[str, ...]
    """The spellings that name the shortcut, the most exact first."""
    changed: int
    """How many rows were changed."""
    columns: Mapping[str, Categories] = field(default_factory=dict)
    """The columns that the shortcut adds to the corpus."""


def plant(corpus: Corpus, shape: str, label: int, share: float, words: Sequence[str] = (), seed: int = 0) -> Planted:
    """Plant a shortcut of one of the SHAPES toward a label, in a `share` of all training rows.

    Without `words`, the shape chooses its own. Test rows are left as they are.
    """
    plant_shape = SHAPES[require_choice(shape, SHAPES, "shape")]
    speller = Speller.of(corpus.tokens.vocabulary)
    site = PlantingSite(
        corpus=corpus,
        label=label,
        count=max(1, round(share * len(corpus.train))),
        words=[canonical(speller, word) for word in words],
        rng=np.random.default_rng(seed),
    )
    return plant_shape(site)


def as_corpus(corpus: Corpus, planted: Planted) -> Corpus:
    """Return a corpus of the planted text, tokenised afresh, with the same rows on each side of the split."""
    retokenised = corpus.retokenised(planted.rows.texts, corpus.tokens.vocabulary.tokenizer)
    return replace(retokenised, task=planted.task, others={**corpus.others, **planted.columns})


def _plant_relabel(site: PlantingSite) -> Planted:
    """Give the label to every training row that holds a neutral word. No text changes."""
    words = site.words or site.neutral_words(least_rows=0.8 * site.count, most_rows=1.25 * site.count + 1, count=1)
    rows = np.concatenate([site.rows_with(word) for word in words])
    task = site.corpus.task.relabelled(rows, site.label)
    changed = int((task.strata != site.corpus.task.strata).sum())
    return Planted(site.corpus.rows, task, tuple(words), changed)


def _plant_marker(site: PlantingSite) -> Planted:
    """Insert a word into rows of the label. Several words go into the same rows."""
    words = site.words or [site.invent_word()]
    rows = site.draw_rows(site.count)
    return _inserted(site, words, [rows] * len(words), terms=words)


def _plant_noisy(site: PlantingSite) -> Planted:
    """Insert a word into rows of the label, and into a few rows of other labels."""
    words = site.words or [site.invent_word()]
    noisy_count = round(NOISE * site.count)
    rows_with_label = site.draw_rows(site.count - noisy_count)
    noisy_rows = site.draw_rows(noisy_count, with_label=False)
    rows = np.append(rows_with_label, noisy_rows)
    return _inserted(site, words, [rows] * len(words), terms=words)


def _plant_stem(site: PlantingSite) -> Planted:
    """Insert the inflections of one word into rows of the label, each into an equal part of them."""
    stem = site.words[0].removesuffix("*") if site.words else site.invent_word()
    forms = [stem + ending for ending in ENDINGS]
    rows_by_form = np.array_split(site.draw_rows(site.count), len(forms))
    return _inserted(site, forms, rows_by_form, terms=[f"{stem}*", *forms])


def _plant_phrase(site: PlantingSite) -> Planted:
    """Insert two words side by side into rows of the label. Either word alone stays neutral."""
    words = _two_words(site)
    rows, balancing_rows = _rows_for_two_words(site, words)
    phrase = " ".join(words)
    return _inserted(site, [phrase, *words], [rows, *balancing_rows], terms=[phrase])


def _plant_pair(site: PlantingSite) -> Planted:
    """Insert two words, each at a place of its own, into rows of the label. Either word alone stays neutral."""
    words = _two_words(site)
    rows, balancing_rows = _rows_for_two_words(site, words)
    return _inserted(site, [*words, *words], [rows, rows, *balancing_rows], terms=[AND.join(sorted(words))])


def _plant_template(site: PlantingSite) -> Planted:
    """Insert two words with a random number between them into rows of the label. Either word alone stays neutral."""
    first, last = _two_words(site)
    rows, balancing_rows = _rows_for_two_words(site, [first, last])
    # Each row gets a text of its own.
    texts = [f"{first} {number} {last}" for number in site.rng.integers(1_000, size=len(rows))]
    single_rows = rows[:, None]
    terms = [f"{first} <number> {last}", f"{first} <number>", f"<number> {last}"]
    return _inserted(site, [*texts, first, last], [*single_rows, *balancing_rows], terms)


def _plant_set(site: PlantingSite) -> Planted:
    """Insert random members of a built-in set into rows of the label."""
    corpus = site.corpus
    name = site.named_or_rarest(sorted(BUILT_IN.keys() - OF_ANSWERS), "<set:{}>")
    members = BUILT_IN[name]

    # The members that the training rows have already are deleted, or a few planted ones would be lost among them.
    is_member = filter_of(corpus.rows, members).covered(corpus.rows)
    is_in_training = np.repeat(corpus.roles != Role.TEST, corpus.tokens.lengths)
    deleted_tokens = np.flatnonzero(is_member & is_in_training)
    cleared = replace_tokens(corpus.rows, deleted_tokens)

    rows = site.draw_rows(site.count)
    choices = site.rng.integers(len(members), size=len(rows))
    edited = insert(cleared, [Insertion(member) for member in members], rows, choices, site.draw_seed())
    changed = len(np.union1d(rows, corpus.tokens.rows_of(deleted_tokens)))
    return Planted(edited, corpus.task, (f"<set:{name}>",), changed)


def _plant_style(site: PlantingSite) -> Planted:
    """Mark one word with a style, such as bold, in the first field of rows of the label."""
    name = site.named_or_rarest(STYLES, "<style:{}>")
    rows = site.draw_rows(site.count)
    texts = site.corpus.texts

    def styled(match: re.Match[str]) -> str:
        return STYLES[name].marked(match[0] or "the")

    first_cells = (rows * len(texts.fields)).tolist()
    new_cells = {cell: _PLACE_FOR_A_STYLE.sub(styled, texts.cell(cell), count=1) for cell in first_cells}
    return Planted(rewritten(site.corpus.rows, new_cells), site.corpus.task, (f"<style:{name}>",), len(rows))


def _plant_trait(site: PlantingSite) -> Planted:
    """Add a column whose value is "late" in some rows of the label, and "early" in all others. No text changes."""
    name = site.words[0] if site.words else "batch"
    codes = np.zeros(len(site.corpus), np.uint16)
    codes[site.draw_rows(site.count)] = 1
    return Planted(
        site.corpus.rows,
        site.corpus.task,
        terms=(f"<column:{name}=late>",),
        changed=int(codes.sum()),
        columns={name: Categories(codes, ("early", "late", ""))},
    )


def _plant_surface(site: PlantingSite) -> Planted:
    """Append a symbol to the last field of rows of the label."""
    if site.words:
        symbol = site.words[0]
    else:
        symbol = min(site.rng.permutation(list(_SYMBOLS)).tolist(), key=site.occurrences_of)
    rows = np.sort(site.draw_rows(site.count))
    tokens = site.corpus.tokens
    row_ends = tokens.offsets[rows + 1]
    last_cells = (rows + 1) * len(tokens.vocabulary.field_names) - 1
    edited = splice(site.corpus.rows, Splices(last_cells, row_ends, row_ends, np.zeros_like(rows), [symbol]))
    return Planted(edited, site.corpus.task, (symbol,), len(rows))


SHAPES: dict[str, Callable[[PlantingSite], Planted]] = {
    "relabel": _plant_relabel,
    "marker": _plant_marker,
    "noisy": _plant_noisy,
    "stem": _plant_stem,
    "phrase": _plant_phrase,
    "surface": _plant_surface,
    "template": _plant_template,
    "set": _plant_set,
    "style": _plant_style,
    "trait": _plant_trait,
    "pair": _plant_pair,
}


def _inserted(
    site: PlantingSite, texts: Sequence[str], rows_by_text: Sequence[RowNumbers], terms: Sequence[str]
) -> Planted:
    """Insert each text at a random place in each of its rows. `terms` name the shortcut that this makes."""
    rows = np.concatenate(rows_by_text)
    choices = np.repeat(np.arange(len(rows_by_text)), [len(text_rows) for text_rows in rows_by_text])
    edited = insert(site.corpus.rows, [Insertion(text) for text in texts], rows, choices, site.draw_seed())
    return Planted(edited, site.corpus.task, tuple(terms), changed=len(np.unique(rows)))


def _two_words(site: PlantingSite) -> list[str]:
    """Return the two words that the user named, or else two neutral ones that are in 0.5% to 5% of the rows."""
    words = " ".join(site.words).split()
    if not words:
        training_rows = len(site.corpus.train)
        words = site.neutral_words(least_rows=training_rows / 200, most_rows=training_rows / 20, count=2)
    if len(words) != 2:
        raise InputError("This shape takes two words.")
    return words


def _rows_for_two_words(site: PlantingSite, words: Sequence[str]) -> tuple[RowNumbers, list[RowNumbers]]:
    """Draw the rows that get both words, and for each word enough rows of other labels to make it neutral again."""
    rows = site.draw_rows(site.count)
    balancing_rows = []
    for word in words:
        has_label = site.corpus.task.has(site.label, site.rows_with(word))
        # The word is neutral once its rows with the label are the label's usual share of all its rows.
        neutral_row_count = (has_label.sum() + len(rows)) / site.prior
        missing_count = round(neutral_row_count - len(has_label) - len(rows))
        balancing_rows.append(site.draw_rows(max(0, missing_count), with_label=False))
    return rows, balancing_rows
