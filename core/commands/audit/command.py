"""The request of `despur audit`, and how it becomes the plan of an audit."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

from despur.core.commands.options import CorpusOptions, ModelOptions
from despur.core.commands.request import About
from despur.core.errors import Command, InputError, Option
from despur.core.files.options import ReadOptions, pair_inputs
from despur.core.models.registry import COLUMN
from despur.core.models.spec import ModelSpec
from despur.core.workspace.project import Caller, Project

from .start import AuditPlan, start_audit, stored_plan


@dataclass(frozen=True, kw_only=True)
class AuditRequest(ModelOptions, CorpusOptions):
    """Read a corpus, and take or train a model of it."""

    COMMAND: ClassVar[str] = "audit"

    paths: Annotated[
        tuple[Path, ...],
        About("Files or a folder; - is standard input. None repeats the last audit.", "PATH...", positional=True),
    ] = ()
    test: Annotated[tuple[Path, ...], About("The test rows. Without it, a third is held out.", "PATH")] = ()
    test_labels: Annotated[tuple[Path, ...], About("As `labels`, for `test`.", "FILE")] = ()
    no_model: Annotated[bool, About("Rank from the data alone.")] = False
    predicted: Annotated[str | None, About("Audit a model by its labels or scores, in this column or path.", "COL")] = (
        None
    )
    preset: Annotated[str | None, About("thesis or arras: that paper's tokens, vocabulary and length.", "NAME")] = None
    keep_headers: Annotated[bool, About("With `preset` arras, keep what is above the first empty line.")] = False
    split: Annotated[
        str | None,
        About("random keeps a split that the input has, and pooled does not; grouped keeps copies together.", "HOW"),
    ] = None
    language: Annotated[str | None, About("For stems; none for no stems. [default: english]", "NAME")] = None
    relevance: Annotated[str | None, About("lrp, sa or occlusion, wherever relevance is used.", "NAME")] = None
    seed: Annotated[int | None, About("For the split and the training. [default: 0]", "N", minimum=0)] = None
    transient: tuple[Path, ...] = ()
    """Those of the files that will not be there later, such as a copy of standard input."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.predicted and (self.model or not self.paths):
            raise InputError(
                Option("predicted"),
                " takes the place of ",
                Option("model"),
                ", and needs the file that has the column.",
            )
        if self.no_model and (self.sets_the_model or self.predicted):
            raise InputError(
                Option("no_model"), " cannot go with ", Option("model"), " or other training options. Leave one out."
            )
        if not self.paths and (self.test or self.labels or self.read_options() != ReadOptions()):
            raise InputError("No file is named. To audit one, ", Command("audit", "PATH"))

    @property
    def named_models(self) -> tuple[str | None, ...]:
        """The model, which may be a column, and the one that its word vectors come from."""
        return self.column_model or self.model, self.vectors

    @property
    def column_model(self) -> str | None:
        """The name of the model that a column of predictions stands for."""
        return f"{COLUMN}:{self.predicted}" if self.predicted else None


def audit(folder: Path, request: AuditRequest, caller: Caller) -> Project:
    """Audit the files of the request, or without any, repeat the workspace's audit on its files as they are now."""
    plan = _plan_of_files(request) if request.paths else stored_plan(folder)
    settings: dict[str, Any] = {
        "preset": request.preset,
        "split": request.split,
        "seed": request.seed,
        "language": request.language and request.language.lower(),
        "relevance": request.relevance,
        "keep_headers": request.keep_headers or None,
    }
    plan = replace(plan, **{name: value for name, value in settings.items() if value is not None})
    plan = replace(plan, spec=_model_of(request, plan))
    return start_audit(folder, plan, caller.naming(*request.named_models))


def _plan_of_files(request: AuditRequest) -> AuditPlan:
    """Return the plan that reads the files of the request."""
    inputs = pair_inputs(request.paths, request.test, request.labels, request.test_labels)
    reading = replace(request.read_options(), label_map=request.label_map, predicted=request.predicted)
    return AuditPlan(inputs, reading, transient=request.transient)


def _model_of(request: AuditRequest, plan: AuditPlan) -> ModelSpec | None:
    """Return the model to audit. An audit that is repeated keeps its model, unless another is named."""
    if request.no_model:
        return None
    if not (request.paths or request.model):
        if plan.spec:
            return request.applied_to(plan.spec)
        if not request.sets_the_model:
            return None
    usual_model = "cnn2" if plan.preset == "arras" else "cnn"
    return request.spec(request.column_model or usual_model)
