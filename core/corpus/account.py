"""What was read and how, as a workspace stores it and as `audit` and `peek` show it."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import msgspec

from despur.core.errors import Wording, worded


class Container(StrEnum):
    """What a file's rows came in, as far as that matters for writing them back."""

    FOLDER = "folder"
    """A folder for each label, or a file for each."""
    WORKBOOK = "workbook"
    PARQUET = "parquet"
    OTHER = "other"


@dataclass(frozen=True)
class AccountedFile:
    """One file that was read."""

    name: str
    form: str
    """How it was read, in words for the user, such as 'CSV, utf-8, with a header'."""
    rows: int
    container: Container


@dataclass(frozen=True)
class Account:
    """The files that were read, the columns that were chosen, and the rows that were left out."""

    files: list[AccountedFile]
    text: list[str]
    """The columns of the text. A pair has two."""
    label: str
    """The column of the label. It is empty only for a file that cannot be audited as it is."""
    skipped: int = 0
    """The rows without a label."""
    left_out: int = 0
    """The rows with a label that was not kept."""
    notes: list[Any] = field(default_factory=list)
    """Messages on the reading, such as of lines that were left out."""
    unread: dict[str, int] = field(default_factory=dict)
    """The number of records that gave no row, by cause."""
    agreement: float | None = None
    """Where several raters gave the label: the probability that two of them agree on a row."""
    keeps_shape: bool = False
    """Whether the labels were made from lists, scores or pairs, which an export must write back as such."""
    read_labels: list[str] = field(default_factory=list)
    """The labels of the training files, before any are left out or pooled."""
    class_names: list[str] = field(default_factory=list)
    """The name of each label, where the file numbers its labels and names them too."""
    kept_splits: list[str] = field(default_factory=list)
    """Which of 'validation' and 'test' came as such in the files."""

    def in_words(self, wording: Wording) -> Self:
        """Return the account with each note as a sentence, in the wording of one front end."""
        return replace(self, notes=[worded(note, wording) for note in self.notes])


@dataclass(frozen=True)
class CorpusSummary:
    """The account of a corpus, with its notes in words, and its sizes."""

    account: Account
    rows: int
    labels: dict[str, int]
    """The number of rows of each label."""
    train: int | None = None
    """The number of training rows, once the corpus has been split."""
    test: int | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the summary as one flat dictionary."""
        split = {} if self.train is None else {"train": self.train, "test": self.test}
        return {"rows": self.rows, **split, **msgspec.to_builtins(self.account), "labels": self.labels}
