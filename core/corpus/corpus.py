"""A corpus: labelled rows, tokenised once and split."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from despur.core.arrays import Array, ByLabel, RowMask, RowNumbers, TokenIds, argsort_descending
from despur.core.display import listed
from despur.core.errors import InputError, Option, require_choice, warn

from .counts import Counts, count_words
from .duplicates import near_duplicate_groups
from .labels import Categories, column_named, merge_spellings, select_labels
from .rows import Rows
from .split import SPLITS, Role, assign_roles
from .stems import MOST_STEMMED, stem_words, with_stems_of_stems
from .task import SingleLabel, Task
from .texts import Texts
from .tokenizer import Kind, Scan, Tokenizer
from .tokens import Tokens, tokenize


@dataclass(frozen=True)
class Dataset:
    """Labelled text before it is tokenised."""

    texts: Texts
    labels: Categories
    given_test: Array | None = None
    """Marks the test rows, where the user made the split."""
    sources: Categories | None = None
    """The file or other source that each row came from."""
    others: dict[str, Categories] = field(default_factory=dict)
    """Further columns, which may give the label away."""
    given_validation: RowMask | None = None
    task: Task | None = None
    """The labels, where they are not simply one a row."""


@dataclass(frozen=True, eq=False)
class Corpus:
    """Labelled rows with their tokens, their split and their groups of near-duplicates."""

    texts: Texts
    tokens: Tokens
    task: Task
    roles: Array
    """Each row's `Role` in the split."""
    groups: Array
    """For each row, the first row among its near-duplicates."""
    sources: Categories | None = None
    others: dict[str, Categories] = field(default_factory=dict)
    is_model_labelled: bool = False
    """Whether it is a log that stands in for the training data, with a model's own answers for labels."""

    @classmethod
    def build(
        cls, data: Dataset, tokenizer: Tokenizer, split: str = "random", seed: int = 0, scan: Scan | None = None
    ) -> Self:
        """Tokenise and split a dataset. `scan` is given where its text has been scanned already."""
        tokens = tokenize(data.texts, tokenizer, scan)
        task = data.task or SingleLabel.of(data.labels.codes, data.labels.names)
        groups = record_groups(tokens, task)
        is_grouped = require_choice(split, SPLITS, "split") == "grouped"
        roles = assign_roles(task, data.given_test, groups if is_grouped else None, seed)
        if data.given_validation is not None:
            is_training = roles != Role.TEST
            roles[is_training] = np.where(data.given_validation, Role.VALIDATION, Role.FIT)[is_training]
        task = _with_trained_classes(task, roles) if data.task else _training_labels_first(data.labels, roles)
        return cls(data.texts, tokens, task, roles, groups, data.sources, data.others)

    @classmethod
    def from_lists(
        cls,
        texts: Sequence[str],
        labels: Sequence[object],
        test_rows: int | None = None,
        seed: int = 0,
        **tokenizer: Any,
    ) -> Self:
        """Build a corpus from texts and their labels. Further keywords are those of `Tokenizer`.

        The last `test_rows` rows are the test rows; without it, the split is random.
        """
        given_test = None if test_rows is None else np.arange(len(texts)) >= len(texts) - test_rows
        categories = select_labels(merge_spellings(Categories.of(labels))[0], (), None)
        return cls.build(Dataset(Texts.of(texts), categories, given_test), Tokenizer(**tokenizer), seed=seed)

    def __len__(self) -> int:
        return len(self.roles)

    @property
    def rows(self) -> Rows:
        """All rows, in the form that a model is given."""
        return self.task.attached(Rows(self.tokens, lambda: self.texts, None, partial(column_named, self.others)))

    @cached_property
    def train(self) -> Array:
        """The numbers of the training rows, which include the validation rows."""
        return np.flatnonzero(self.roles != Role.TEST)

    @cached_property
    def validation(self) -> Array:
        """The numbers of the validation rows."""
        return np.flatnonzero(self.roles == Role.VALIDATION)

    @cached_property
    def test(self) -> Array:
        """The numbers of the test rows."""
        return np.flatnonzero(self.roles == Role.TEST)

    @cached_property
    def label_sizes(self) -> Array:
        """The number of training rows of each class."""
        return self.task.sizes(self.train)

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that a model can predict."""
        return self.task.classes

    @property
    def label_names(self) -> tuple[str, ...]:
        """The classes, followed by any labels that only test rows have."""
        return self.task.names

    @cached_property
    def priors(self) -> ByLabel:
        """Each class's share of the training rows."""
        return self.label_sizes / len(self.train)

    @cached_property
    def word_counts(self) -> Counts:
        """How often each word of the vocabulary occurs in the training rows."""
        return count_words(self.tokens.ids, len(self.tokens.vocabulary), self.tokens.offsets, self.train)

    @cached_property
    def train_by_group(self) -> Array:
        """The training rows group by group. Within one the order is random, since files are often sorted by label."""
        shuffled = np.random.default_rng(0).random(len(self.train))
        return self.train[np.argsort(self.groups[self.train] + shuffled, kind="stable")]

    @cached_property
    def distinct_priors(self) -> Array:
        """Each label's share of the training rows, with near-duplicates counted once."""
        rows = self.one_per_group(self.train_by_group)
        if self.task.width > 1:
            return self.priors
        return (self.task.sizes(rows) + 0.5) / (len(rows) + len(self.classes) / 2)

    def texts_with_role(self, *roles: Role) -> set[tuple[str, ...]]:
        """Return the texts of the rows that have one of these roles, as a tuple for each row."""
        rows = np.flatnonzero(np.isin(self.roles, roles))
        return set(zip(*self.texts.take(rows).columns(), strict=True))

    def one_per_group(self, rows: Array) -> Array:
        """Return the first of the given rows in each group of near-duplicates."""
        return rows[np.sort(np.unique(self.groups[rows], return_index=True)[1])]

    def count_terms(self, terms: TokenIds, size: int, by_group: bool = False) -> Counts:
        """Count `size` terms by class in the training rows. `terms` has each token's term, or -1.

        With `by_group`, near-duplicates count once in `Counts.groups`.
        """
        rows = self.train_by_group if by_group else self.train
        return self.task.count_terms(terms, size, self.tokens.offsets, rows, self.groups[rows] if by_group else None)

    def leaning(self, rows: RowNumbers) -> int:
        """Return the label that some training rows have most beyond its prior."""
        return int(self.leans(rows).argmax())

    def leans(self, rows: RowNumbers) -> ByLabel:
        """Return each class's z-score among some training rows, against its prior."""
        return self.task.leans(self.task.sizes(rows), len(rows), self.priors)

    def tails(self, distinct: RowNumbers) -> ByLabel:
        """Return each class's p-value among some training rows, which must not be near-duplicates of one another."""
        return self.task.tails(self.task.sizes(distinct), len(distinct), self.distinct_priors)

    def term_z_scores(self, terms: TokenIds, size: int) -> Array:
        """Return each term's z-score for the label that it leans to most."""
        counts = self.count_terms(terms, size)
        return self.task.leans(counts.rows, counts.total_rows, self.priors).max(axis=1)

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Return the corpus with more classes, which no training row has."""
        return replace(self, task=self.task.numbered_as([*self.classes, *labels])) if labels else self

    def viewed(self, label: int) -> Self:
        """Return the corpus with one label a row. Where a row can have several, `label` is set against the rest."""
        views = self.task.views()
        return replace(self, task=views[label]) if len(views) > 1 else self

    def shares_of(self, sizes: ByLabel) -> dict[str, float]:
        """Return counts by class as shares of their sum, under the classes' names."""
        return dict(zip(self.classes, (sizes / max(sizes.sum(), 1)).tolist(), strict=True))

    def retokenised(self, texts: Texts, tokenizer: Tokenizer) -> Self:
        """Return the corpus with other texts or another tokenizer, and the same split."""
        tokens = tokenize(texts, tokenizer)
        return replace(self, texts=texts, tokens=tokens, groups=record_groups(tokens, self.task))

    def in_training(self, rows: Array) -> Array:
        """Return the training rows that are evidence of a term's label, given all the rows that hold the term."""
        return self.task.telling(rows[self.roles[rows] != Role.TEST])

    def find_stems(self) -> None:
        """Stem the vocabulary now, the commonest training words first, so that the stems can be stored."""
        vocabulary = self.tokens.vocabulary
        if vocabulary.known_stems is not None:
            return
        language = vocabulary.tokenizer.language
        commonest_first = argsort_descending(self.word_counts.occurrences)
        chosen = commonest_first[vocabulary.kinds[commonest_first] == Kind.WORD][:MOST_STEMMED]
        stems = stem_words(vocabulary.words, chosen, language)
        vocabulary.known_stems = with_stems_of_stems(stems, vocabulary.index, language)


def record_groups(tokens: Tokens, task: Task) -> Array:
    """Return, for each row, the first row among its near-duplicates. The rows of one record share a group."""
    groups = near_duplicate_groups(task.by_record(tokens))
    return np.repeat(groups * task.width, task.width) if task.width > 1 else groups


def _with_trained_classes(task: Task, roles: Array) -> Task:
    """Return the task without the classes that no fitted row has, and warn of them."""
    sizes = task.sizes(np.flatnonzero(roles == Role.FIT))
    if absent := [name for name, size in zip(task.classes, sizes, strict=True) if not size]:
        if len(task.classes) - len(absent) < 2:
            raise InputError("The training rows are too few to have two labels. Add rows.")
        warn(f"No training row has the label {listed(absent)}, so it is left out.")
    return task.numbered_as([name for name in task.classes if name not in absent])


def _training_labels_first(labels: Categories, roles: Array) -> Task:
    """Return a task of one label a row, whose classes are the labels that have training rows."""
    is_trained = np.bincount(labels.codes[roles != Role.TEST], minlength=len(labels.names)) > 0
    if is_trained.sum() < 2:
        trained_names = listed(labels.names[label] for label in np.flatnonzero(is_trained)) or "none"
        raise InputError(
            f"A classifier needs two labels, and the training rows have only one: {trained_names}. Check ",
            Option("label"),
            " and ",
            Option("labels_keep"),
            ", or add rows of another label.",
        )
    test_labels = labels.codes[roles == Role.TEST]
    untrained_names = listed(labels.names[label] for label in np.flatnonzero(~is_trained))
    if len(test_labels) and not is_trained[test_labels].any():
        raise InputError(
            f"No training row has a label of the test rows ({untrained_names}). Spell the labels alike in both files, "
            "or pair them with ",
            Option("label_map"),
            ".",
        )
    if untrained_names:
        warn(f"No training row has the label {untrained_names}, so test rows with it count as wrong.")
    order = np.argsort(~is_trained, kind="stable")
    names = tuple(labels.names[label] for label in order)
    new_codes = np.argsort(order).astype(np.int32)
    return SingleLabel(names, names[: is_trained.sum()], new_codes[labels.codes])
