"""The remedies by name, with what each needs and takes. A module is imported when it is first needed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RemedyOption:
    """An option that one remedy takes. Its value is a share from 0 to 1."""

    name: str
    about: str
    """Its help text."""
    excludes: str | None = None
    """An option that cannot be given with it."""


@dataclass(frozen=True)
class RemedyEntry:
    """Describes a remedy, so that it can be listed and chosen without importing its module."""

    module: str
    """The module that has its `repair`: relative to this package, or absolute."""
    does: str
    """One line that tells the user what it does."""
    has_control: bool = False
    """Whether it removes or reweights rows, which a control then does at random."""
    needs_spans: bool = False
    """Whether it edits text, which it cannot do for a trait of whole rows."""
    options: tuple[RemedyOption, ...] = ()
    needs_set: bool = False
    """Whether one of the spurious terms must be a set."""
    needs_rows: bool = False
    """Whether it adds rows that the user gives."""
    combines: bool = False
    """Whether it applies other remedies, each to its own terms."""
    is_promising: bool = False
    """Whether a quick trial tries it."""
    treats_model: bool = False
    """Whether it changes the model in hand, and leaves the training rows as they are. It then has no module."""
    heeds_labels: bool = False
    """Whether it can spare a term for the labels that it is genuine for."""


_DROPOUT_OPTIONS = (
    RemedyOption("rate", "the chance for each occurrence. [default: 0.8]", excludes="keep"),
    RemedyOption("keep", "the share of rows to keep."),
)

ADD = "add"
PATCH = "patch"
THRESHOLD = "threshold"

REMEDIES = {
    "dropout": RemedyEntry(
        ".dropout", "Drops each row with a term, by chance", has_control=True, options=_DROPOUT_OPTIONS
    ),
    "drop": RemedyEntry(".drop", "Drops every row with a term", has_control=True, is_promising=True),
    "delete": RemedyEntry(
        ".delete", "Deletes the terms, in training and before prediction", needs_spans=True, is_promising=True
    ),
    "mask": RemedyEntry(
        ".mask", "Puts one placeholder for the terms, in training and before prediction", needs_spans=True
    ),
    "reweight": RemedyEntry(
        ".reweight",
        "Weights rows until the terms say nothing of the label",
        has_control=True,
        is_promising=True,
        heeds_labels=True,
    ),
    "scatter": RemedyEntry(".scatter", "Moves the terms to random rows of every label", needs_spans=True),
    "balance": RemedyEntry(
        ".balance",
        "Drops the fewest rows that leave the terms saying nothing of the label",
        has_control=True,
        is_promising=True,
        heeds_labels=True,
    ),
    "swap": RemedyEntry(".swap", "Adds copies with one member of a set for another", needs_set=True, is_promising=True),
    ADD: RemedyEntry(".add", "Adds rows of your own", needs_rows=True, is_promising=True, heeds_labels=True),
    "mixed": RemedyEntry(
        ".mixed", "Gives each term its own remedy", combines=True, is_promising=True, heeds_labels=True
    ),
    PATCH: RemedyEntry("", "Tunes the model on your rows", is_promising=True, treats_model=True, heeds_labels=True),
    THRESHOLD: RemedyEntry("", "Only moves the threshold", is_promising=True, treats_model=True, heeds_labels=True),
}


def remedy_options() -> dict[str, tuple[str, RemedyOption]]:
    """Return, by the name of each option, the name of the remedy that takes it and the option itself."""
    return {option.name: (name, option) for name, entry in REMEDIES.items() for option in entry.options}


def remedies_for_a_term() -> list[str]:
    """Return the names of the remedies that a user can set for a single term."""
    return [name for name, entry in REMEDIES.items() if not (entry.needs_rows or entry.combines or entry.treats_model)]


def remedies_for_data() -> list[str]:
    """Return the names of the remedies that change the training data, and not the model in hand."""
    return [name for name, entry in REMEDIES.items() if not entry.treats_model]
