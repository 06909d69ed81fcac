"""Starts an audit. Nothing is written until the input has been read and the model trained."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..corpus.corpus import Corpus
from ..corpus.split import SPLITS
from ..corpus.stems import LANGUAGES
from ..corpus.tokenizer import Tokenizer
from ..detect.registry import DEFAULT
from ..errors import Command, InputError, Option, require_choice, worded
from ..execution.resources import Allowed
from ..explain.relevance import METHODS
from ..formats.options import Input, ReadOptions, with_labels_beside
from ..formats.options import pair_inputs as pair_inputs
from ..models.families import family_of
from ..models.spec import ModelSpec
from ..progress import Progress
from ..services.model_summary import summary_of
from ..services.staleness import of_input
from ..trial.recipes import Recipe
from ..workspace.files import atomic_write
from ..workspace.inputs import content_of
from ..workspace.settings import AuditedInput, Settings
from ..workspace.verdicts import VERDICTS_FILE
from ..workspace.workspace import Workspace, make_folder, read_settings, require_writable, settings_if_any
from .opening import Caller, OpenAudit
from .scanning import all_candidates, findings, scan

PRESETS = ("thesis", "arras")


@dataclass(frozen=True)
class AuditRequest:
    inputs: Sequence[Input]
    reading: ReadOptions = field(default_factory=ReadOptions)
    spec: ModelSpec | None = field(default_factory=ModelSpec)
    """None is no model."""
    preset: str | None = None
    split: str = "random"
    seed: int = 0
    language: str = "english"
    keep_headers: bool = False
    relevance: str | None = None
    transient: Sequence[Path] = ()
    """Inputs that will not be there later, such as standard input, of which the workspace keeps a copy."""
    demo: bool = False

    def __post_init__(self) -> None:
        for value, choices, noun in (
            (self.preset, PRESETS, "preset"),
            (self.split, SPLITS, "split"),
            (self.language, LANGUAGES, "language"),
            (self.relevance, METHODS, "method of relevance"),
        ):
            if value is not None:
                require_choice(value, choices, noun)
        if self.seed < 0:
            raise InputError(Option("seed"), " must be 0 or more.")
        if self.split == "grouped" and any(given.test for given in self.inputs):
            raise InputError(
                Option("split", "grouped"), " makes its own test rows. Give it or ", Option("test"), ", not both."
            )

    def tokenizer(self) -> Tokenizer:
        cased = False
        if self.preset == "arras" and self.spec and self.spec.has_vector_file:
            from ..formats.vector_files import has_case

            cased = has_case(Path(str(self.spec.vectors)))
        return Tokenizer(
            self.preset or "default", cased, self.preset == "arras" and not self.keep_headers, self.language
        )


def repeat_request(folder: Path) -> AuditRequest:
    """The audit that the workspace holds, to be run on its inputs as they are now."""
    old = read_settings(folder)
    inputs, spec = (
        [given.locate(folder) for given in old.sources],
        old.models[old.default_model].spec if old.default_model else None,
    )
    keep_headers = not old.tokenizer.drop_header
    return AuditRequest(
        inputs,
        replace(old.reading, conventions=None),
        spec,
        old.preset,
        old.split,
        old.seed,
        old.tokenizer.language,
        keep_headers,
        old.relevance,
        demo=old.demo,
    )


def start_audit(folder: Path, request: AuditRequest, caller: Caller | None = None) -> OpenAudit:
    earlier, caller = settings_if_any(folder), caller or Caller()
    request = replace(request, inputs=list(map(with_labels_beside, request.inputs)))
    _check(request, earlier, caller.allowed, folder)
    workspace, is_new = _read(folder, request, caller.allowed, caller.progress)
    audit = OpenAudit(workspace, caller)
    recipe = request.spec and Recipe(workspace.settings.fitted(request.spec), request.seed)
    name, save_model = audit.models.train_unsaved(recipe) if recipe else (None, None)
    make_folder(folder)
    pairs = zip(workspace.settings.sources, request.inputs, strict=True)
    workspace.settings.sources = [_kept(audited, given, request, folder) for audited, given in pairs]
    if is_new:
        workspace.keep_corpus(workspace.corpus)
    if save_model:
        save_model()
    if earlier and earlier.demo and not request.demo:
        _set_demo_aside(folder)
    with workspace.editing(replacing=True) as settings:
        if name and recipe:
            settings.make_default(name, recipe)
    workspace.tidy()
    return audit


def summary(audit: OpenAudit, top: int = 20) -> dict[str, Any]:
    """The corpus, the model, the first candidates and the findings."""
    corpus, model, account = audit.workspace.corpus, audit.models.default, audit.workspace.settings.account
    labels = {name: int(corpus.task.has(label).sum()) for label, name in enumerate(corpus.label_names)}
    sizes = {"rows": len(corpus), "train": len(corpus.train), "test": len(corpus.test)}
    notes, amiss = [worded(note, audit.wording) for note in account["notes"]], findings(audit)
    found: dict[str, Any] = {
        "workspace": str(audit.workspace.folder),
        "corpus": {**sizes, **account, "notes": notes, "labels": labels},
        "model": summary_of(audit.models, model) if model else None,
        "candidates": [candidate.to_json() for candidate in scan(audit, top=top).candidates],
        "significant": sum(candidate.significant for candidate in all_candidates(audit, DEFAULT).candidates),
        "findings": amiss,
        "stale": of_input(audit.workspace),
    }
    if model and (meter := audit.models.resources.meter).is_used | audit.models.spec(model).entry.is_served:
        found["model"]["calls"] = meter.sent
    return found


def _check(request: AuditRequest, earlier: Settings | None, resources: Allowed, folder: Path) -> None:
    if request.demo and earlier and not earlier.demo:
        raise InputError(
            f"{folder} holds an audit of your own. To give the demo another, ",
            Command("demo", Option("workspace", "despur-demo")),
        )
    require_writable(folder)
    if request.spec is not None:
        family_of(request.spec)
    resources.check_device()


def _read(folder: Path, request: AuditRequest, resources: Allowed, progress: Progress) -> tuple[Workspace, bool]:
    """A workspace that exists only in memory, and whether its corpus is yet to be saved."""
    from pyarrow import default_memory_pool

    from ..corpus.reading import read_corpus

    progress("Reading", None)
    reading = read_corpus(request.inputs, request.reading, keep_split=request.split == "random")
    sources = [AuditedInput.of(given, folder) for given in request.inputs]
    settings = Settings(
        sources, reading.options, request.tokenizer(), request.split, request.seed, request.preset, request.relevance,
        reading.account(), use_model=request.spec is not None, demo=request.demo,
    )  # fmt: skip
    workspace = Workspace(folder, settings, progress)
    if (stored := workspace.stored_corpus()) is not None:
        if reading.gave(stored):
            workspace.corpus = stored
            return workspace, False
        shutil.rmtree(workspace.cache.folder)
    progress("Tokenising", None)
    dataset, file_rows = reading.dataset(), reading.file_rows
    del reading
    # Arrow would keep the memory of the table, which is twice that of the texts.
    default_memory_pool().release_unused()
    if resources.cluster:
        from ..execution.cluster import build_on_cluster

        workspace.corpus = build_on_cluster(
            resources.cluster, dataset, file_rows, settings.tokenizer, request.split, request.seed
        )
    else:
        workspace.corpus = Corpus.build(dataset, settings.tokenizer, request.split, request.seed)
    progress("Finding stems", None)
    workspace.corpus.find_stems()
    return workspace, True


def _kept(audited: AuditedInput, given: Input, request: AuditRequest, folder: Path) -> AuditedInput:
    paths = {name: path for name in ("path", "labels") if (path := getattr(given, name)) in request.transient}
    for name, path in paths.items():
        paths[name] = folder / "inputs" / content_of(path)[:12] / path.name
        paths[name].parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(paths[name]) as temporary:
            shutil.copyfile(path, temporary)
    return AuditedInput.of(replace(given, **paths), folder) if paths else audited


def _set_demo_aside(folder: Path) -> None:
    """The demo's verdicts are about the demo's words, and must not filter real data."""
    if (folder / VERDICTS_FILE).exists():
        (folder / VERDICTS_FILE).replace(folder / f"demo-{VERDICTS_FILE}")
    for rounds in ("trials", "fixes"):
        shutil.rmtree(folder / rounds, ignore_errors=True)
