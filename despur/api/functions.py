"""The ways into the API: audit a corpus, open a workspace, fix a model, or check one."""

from collections.abc import Iterable, Sequence
from typing import Any

from despur.core.commands.audit.command import AuditRequest
from despur.core.commands.audit.command import audit as run_audit
from despur.core.commands.audit.summary import audit_summary
from despur.core.commands.check.command import run_check
from despur.core.commands.check.request import CheckRequest
from despur.core.commands.fix.command import fix as run_fix
from despur.core.commands.fix.opening import open_for_fix
from despur.core.commands.request import spelled_pairs
from despur.core.commands.train import warn_if_never_audited
from despur.core.compute.resources import Resources
from despur.core.workspace.project import Caller, Project
from despur.core.workspace.storage.disk import scratch_folder
from despur.results import Table

from .arguments import Location, allowing, as_files, fix_request, folder_of, is_location, model_name, training_options
from .audit import Audit
from .tables import check_table, fix_table


def audit(
    data: Any,
    labels: Any = None,
    *,
    test: Any = None,
    test_labels: Any = None,
    text: str | Sequence[str] = (),
    label: str | Sequence[str] | None = None,
    labels_keep: Iterable[object] = (),
    positive: object = None,
    source: str | None = None,
    model: Any = "cnn",
    label_map: dict[Any, Any] | None = None,
    vectors: str | None = None,
    preset: str | None = None,
    split: str = "random",
    language: str = "english",
    relevance: str | None = None,
    seed: int = 0,
    device: str = "auto",
    workspace: Location | None = None,
    file_map: dict[Any, dict[Any, Any]] | None = None,
    **options: Any,
) -> Audit:
    """Read a corpus, train or take a model, and rank the candidates. The options are those of `despur audit`.

    `data` and `test` are each a path, a list of texts or of pairs with their `labels`, a dictionary of columns, a
    pandas, Polars or Arrow table, or a Hugging Face dataset. `model` is a name, None for no model, a scikit-learn
    estimator (fitted or not), or a function from a list of texts to an array of texts × labels of probabilities.
    `options` may say how a file is read (`encoding`, `delimiter`, `quote`, `header`, `sheet`, `skip_bad_lines`) and how
    the model is trained (`epochs`, `batch_size`, `learning_rate`). Scores take `threshold` and `band`, and preferences
    `prompt`, `chosen`, `rejected` and `winner`, which may be a list of raters' columns. A served model takes `budget`,
    an LLM the text of its `instructions`, and `predicted` names a column that stands for the model.

    >>> texts = ["great soup on the patio", "cold soup"] * 120
    >>> found = audit(texts, ["good", "bad"] * 120, model=None, workspace="example")
    >>> found.summary["corpus"]["labels"]
    {'bad': 120, 'good': 120}
    """
    if options.get("predicted"):
        model = None
    caller = Caller(allowing(Resources(device), model, vectors))
    with scratch_folder() as scratch:
        copies = (scratch / "data.parquet", scratch / "test.parquet")
        paths, label_files = as_files(data, labels, copies[0])
        test_paths, test_label_files = as_files(test, test_labels, copies[1])
        request = AuditRequest.of(
            paths=paths,
            labels=label_files,
            test=test_paths,
            test_labels=test_label_files,
            transient=copies,
            text=text,
            label=label,
            labels_keep=labels_keep,
            positive=positive,
            source=source,
            file_map=[f"{name}:{spelled_pairs(pairs)}" for name, pairs in (file_map or {}).items()],
            model=model_name(model),
            no_model=model is None and not options.get("predicted"),
            label_map=label_map,
            vectors=vectors,
            preset=preset,
            split=split,
            language=language,
            relevance=relevance,
            seed=seed,
            **training_options(options),
        )
        project = run_audit(folder_of(workspace), request, caller)
    # The ranking and the findings are stored now, so that no later call waits for them.
    audit_summary(project)
    return Audit(project)


def fix(
    model: Any,
    errors: Location | Sequence[str] = (),
    *,
    should: object = None,
    production: Any = None,
    workspace: Location | None = None,
    device: str = "auto",
    **options: Any,
) -> Table:
    """Repair a model without its training data: the `production` rows stand in for that.

    `model` is a folder, a name such as "hf:NAME", a fitted scikit-learn estimator or a function. The other arguments
    and the result are those of `Audit.fix`. Call it again with the same model and `reviewed` to give the labels.
    """
    caller = Caller(allowing(Resources(device), model))
    with scratch_folder() as scratch:
        request = fix_request(errors, production, scratch, should=should, model=model_name(model), **options)
        project = open_for_fix(folder_of(workspace), request, caller)
        return fix_table(run_fix(project, request))


def check(
    model: Location | None = None,
    *,
    data: Location | Sequence[Location] = (),
    evaluate: Location | Sequence[Location] = (),
    require: str | Sequence[str] = (),
    against: Location | None = None,
    workspace: Location | None = None,
    device: str = "auto",
    **options: Any,
) -> Table:
    """Test a model or new `data`, as `despur check` does. A saved folder needs no workspace.

    Each bound in `require`, such as "recall>=0.8", must hold on each labelled file in `evaluate`. There is one row a
    test, and `details["passed"]` says whether all were made and passed.
    """
    request = CheckRequest.of(models=model, paths=data, evaluate=evaluate, require=require, against=against, **options)
    return check_table(run_check(folder_of(workspace), request, Caller(Resources(device))))


def open(workspace: Location | None = None, *, model: Any = None, device: str = "auto") -> Audit:
    """Open a workspace. If it was audited with a Python model, pass that model again: none is ever stored."""
    project = Project.open(folder_of(workspace), Caller(allowing(Resources(device), model)))
    if model is not None and not is_location(model):
        warn_if_never_audited(project, str(model_name(model)))
    return Audit(project)
