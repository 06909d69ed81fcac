"""The remedies by name. Each module has `repair`, and is imported when it is first needed."""

from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

from ..errors import require_choice
from .repair import Case, Repair


@dataclass(frozen=True)
class RemedyEntry:
    does: str
    has_control: bool = False
    """Whether it removes or reweights rows, which a control then does at random."""


REMEDIES = {
    "dropout": RemedyEntry("Drops each row with a term, by chance", has_control=True),
    "drop": RemedyEntry("Drops every row with a term", has_control=True),
    "delete": RemedyEntry("Deletes the terms, in training and before prediction"),
    "mask": RemedyEntry("Puts one placeholder for the terms, in training and before prediction"),
    "reweight": RemedyEntry("Weights rows until the terms say nothing of the label", has_control=True),
    "scatter": RemedyEntry("Moves the terms to random rows of every label"),
}


class Remedy(Protocol):
    def repair(self, case: Case) -> Repair: ...


def remedy_named(name: str) -> Remedy:
    return cast(Remedy, import_module(f".{require_choice(name, REMEDIES, 'remedy')}", __name__))
