"""Which candidates the list shows, and in what order."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from despur import core

ORDERS: dict[str, Callable[["core.scanning.Candidate"], Any] | None] = {
    "rank": None,
    "rows": lambda entry: -entry.rows,
    "share of the label": lambda entry: -(entry.label_share or 0),
    "label": lambda entry: entry.label,
    "term": lambda entry: entry.term,
}


@dataclass
class Shortlist:
    method: str = "default"
    sigma: float | None = None
    cell: str | None = None
    label: str | None = None
    search: str = ""
    order: str = "rank"
    hide_judged: bool = False
    ranked: "Sequence[core.scanning.Candidate]" = ()
    added: "list[core.scanning.Candidate]" = field(default_factory=list)

    def everything(self) -> "list[core.scanning.Candidate]":
        own = {entry.term for entry in self.added}
        return [*self.added, *(entry for entry in self.ranked if entry.term not in own)]

    def visible(self, judged: Container[str]) -> "list[core.scanning.Candidate]":
        shown, wanted = self.everything(), self.search.strip().casefold()
        if self.label is not None:
            shown = [entry for entry in shown if entry.label == self.label]
        if wanted:
            shown = [
                entry
                for entry in shown
                if wanted in entry.term.casefold() or wanted in "\n".join(entry.also).casefold()
            ]
            shown.sort(key=lambda entry: (entry.term != wanted, wanted not in entry.term))
        if self.hide_judged:
            shown = [entry for entry in shown if entry.term not in judged]
        return shown if (key := ORDERS[self.order]) is None else sorted(shown, key=key)

    def describe(self) -> str:
        parts = [
            f"{self.method} ranking",
            self.sigma is not None and f"{self.sigma:g}σ",
            self.cell and f"cell {self.cell}",
            self.label and f"label {self.label}",
            self.search and f"/{self.search}",
            self.order != "rank" and f"by {self.order}",
            self.hide_judged and "judged hidden",
        ]
        return " · ".join(str(part) for part in parts if part)
