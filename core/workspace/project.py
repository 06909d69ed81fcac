"""A workspace as a command sees it: its corpus, its verdicts and its models, opened for one caller."""

import copy
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from despur.core.arrays import RowNumbers
from despur.core.compute.resources import Resources
from despur.core.corpus.labels import label_number
from despur.core.display import unbound
from despur.core.errors import Command, InputError, NoAudit, Option, Wording, in_python
from despur.core.progress import Progress, silent
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import canonical, parse
from despur.core.terms.term import Term

from .log.ledger import Verdict, spurious_labels
from .models.store import ModelStore
from .rows.brief import standing_lines, stated_in
from .staleness import input_staleness, warn_of_disputes
from .storage.advice_file import ADVICE_FILE
from .storage.migration import SETTINGS_FILE
from .workspace import Workspace, read_settings

if TYPE_CHECKING:
    from despur.core.find.detector_input import DetectorInput


@dataclass(frozen=True)
class Caller:
    """What a front end brings: what it may use, where progress goes, and its words for options and commands."""

    resources: Resources = field(default_factory=Resources)
    progress: Progress = silent
    wording: Wording = in_python
    view: str | None = None
    """The one label to look at."""

    def naming(self, *models: str | None) -> Self:
        """Return the same caller, who may also import or download these models."""
        return replace(self, resources=self.resources.naming(*models))

    def trusting_pickles(self, is_trusting: bool) -> Self:
        """Return the same caller, who may or may not load a saved folder that holds a pickle."""
        return replace(self, resources=replace(self.resources, pickles=is_trusting))


@dataclass(frozen=True)
class Outline:
    """What is known of an audit without reading its rows."""

    name: str
    fields: list[str]
    label_column: str
    model: str | None


class Project:
    """An open workspace. Every command takes one, and front ends use its methods and never its parts."""

    def __init__(self, workspace: Workspace, caller: Caller) -> None:
        self.workspace = workspace
        self.models = ModelStore(workspace, caller.resources)
        self.wording = caller.wording
        self.view = caller.view
        self.detector_inputs: dict[str | None, DetectorInput] = {}
        """The detectors' input by model, so that the terms are counted once for all detectors."""

    @classmethod
    def open(cls, folder: Path, caller: Caller | None = None) -> Self:
        """Open the workspace in a folder, or raise `NoAudit`."""
        caller = caller or Caller()
        return cls(Workspace(folder, read_settings(folder), caller.progress), caller)

    @classmethod
    def open_if_audited(cls, folder: Path, caller: Caller | None = None) -> Self | None:
        """Open the workspace in a folder, or return None if it holds no audit."""
        with suppress(NoAudit):
            return cls.open(folder, caller)
        return None

    @property
    def folder(self) -> Path:
        """The folder of the workspace."""
        return self.workspace.folder

    @property
    def caller(self) -> Caller:
        """The caller that the project is open for, with all that has been allowed since."""
        return Caller(self.models.resources, self.workspace.progress, self.wording, self.view)

    # The corpus

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that training rows have."""
        return self.workspace.corpus.classes

    @property
    def label_names(self) -> tuple[str, ...]:
        """The classes, and then the labels that only test rows have."""
        return self.workspace.corpus.label_names

    @property
    def row_count(self) -> int:
        """The number of rows in the corpus."""
        return len(self.workspace.corpus)

    @property
    def has_several_labels(self) -> bool:
        """Whether a row can have more than one label."""
        return self.workspace.corpus.task.loss == "each"

    @property
    def view_number(self) -> int:
        """The number of the label that the project is narrowed to."""
        return label_number(self.classes, str(self.view))

    def outline(self) -> Outline:
        """Return the names of the audit's file, columns and model."""
        account = self.workspace.settings.account
        file_name = account.files[0].name
        return Outline(file_name, account.text, account.label, self.models.default)

    def staleness(self) -> list[str]:
        """Return why the audit no longer matches its input files, if it does not."""
        return input_staleness(self.workspace)

    def viewing(self, label: str | None) -> Self:
        """Return the same project, narrowed to one label."""
        narrowed = copy.copy(self)
        narrowed.view = label
        return narrowed

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Return the same project, in which the corpus and every model have just those labels beside their own."""
        if tuple(labels) == self.workspace.new_labels:
            return self
        widened = copy.copy(self)
        widened.workspace = self.workspace.with_labels(labels)
        widened.models = self.models.of_workspace(widened.workspace)
        return widened

    def with_new_labels(self, *model_ids: str) -> Self:
        """Return the same project with every label that those models have, or that the user's rows do."""
        labels: list[str] = []
        for model_id in model_ids:
            labels += self.models.recipes()[model_id].new_labels
        labels += stated_in(standing_lines(self.workspace)).new_labels
        new_labels = [label for label in dict.fromkeys(labels) if label not in self.workspace.audited_corpus.classes]
        return self.with_labels(new_labels)

    # Terms and verdicts

    def spell(self, typed: Sequence[str]) -> list[str]:
        """Return the terms that a user typed as despur spells them, each once."""
        speller = self.workspace.settings.speller
        spelled = [self.workspace.respelled(canonical(speller, term)) for term in typed]
        return list(dict.fromkeys(spelled))

    def parse(self, spelling: str) -> Term:
        """Return the term that a spelling stands for, so that a caller can ask what it is."""
        return parse(self.workspace.settings.speller, spelling)

    def rows_of(self, terms: Sequence[str]) -> dict[str, RowNumbers]:
        """Return the rows of the corpus that hold each term."""
        rows = self.workspace.corpus.rows
        rows_by_term = filter_of(rows, self.workspace.bound(terms)).rows_of_each(rows)
        return dict(zip(terms, rows_by_term, strict=True))

    def verdicts(self) -> dict[str, Verdict]:
        """Return the verdicts by term. The same object is returned until one changes."""
        return self.workspace.verdicts.current()

    def spurious_terms(self) -> tuple[str, ...]:
        """Return the terms marked spurious, in alphabetical order."""
        return tuple(sorted(self.workspace.verdicts.terms()))

    def require_spurious_terms(self) -> tuple[str, ...]:
        """Return the terms marked spurious, with their sets spelled out, or raise if there is none."""
        terms = self.spurious_terms()
        if not terms:
            raise InputError(
                "No term is marked spurious. Use a method's outliers with ",
                Option("filter", "ncof"),
                ", or to mark terms as spurious, ",
                Command("mark", "TERM..."),
            )
        warn_of_disputes(self.verdicts().values())
        return self.workspace.bound(terms)

    def spurious_labels(self, terms: Iterable[str]) -> dict[str, tuple[str, ...]]:
        """Return the labels that a term is spurious for, for each of the terms whose verdict names labels."""
        return spurious_labels(self.verdicts().values(), terms, self.classes)

    def count_suggested(self, terms: Iterable[str]) -> int:
        """Count the terms that are spurious only by suggestion."""
        verdicts = self.verdicts()
        return sum(verdicts[term].suggested for term in map(unbound, terms) if term in verdicts)

    # Models

    def model_id(self, name: str | None = None) -> str:
        """Return the id of the default model, of a model by its name, or of a remedy of the last trial."""
        return self.models.resolve(name)

    def model_titles(self) -> dict[str, str]:
        """Return a title to show for each model, by its id."""
        return self.models.titles()

    def relevance_method(self, name: str | None = None) -> str:
        """Return the method of relevance that a model is explained by."""
        return self.models.method_of(self.model_id(name))

    def model_name_for_jobs(self) -> str:
        """Return what another process must call the default model: its name, if the user allowed it by name."""
        model_id = self.model_id()
        name = self.models.spec(model_id).name
        return name if name in self.models.resources.named else model_id

    def allow(self, change: Callable[[Resources], Resources]) -> None:
        """Change what may be used, for models that the user names after the project was opened."""
        self.models.allow(change(self.models.resources))


def default_workspace() -> Path:
    """Return the folder of the workspace, where the user names none."""
    return Path(os.environ.get("DESPUR_WORKSPACE") or "despur-workspace")


def change_stamp(folder: Path) -> list[int | None]:
    """Return a few times of change, which differ once a process has audited, trained, suggested or ended a round."""
    advice_files = sorted(folder.glob(f"derived/*/{ADVICE_FILE}"))
    paths = [folder / SETTINGS_FILE, folder / "trials", folder / "fixes", *advice_files]
    return [path.stat().st_mtime_ns if path.exists() else None for path in paths]
