"""Starts an audit. Nothing is written until the input has been read and the model trained."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from despur.core.compute.resources import Resources
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.split import SPLITS
from despur.core.corpus.stems import LANGUAGES
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.errors import Command, InputError, Option, require_choice
from despur.core.explain.relevance import METHODS
from despur.core.files.options import Input, ReadOptions, with_labels_beside
from despur.core.models.families import family_of
from despur.core.models.spec import ModelSpec
from despur.core.progress import Progress
from despur.core.repair.trial.recipes import Recipe
from despur.core.workspace.log.verdict_log import VERDICTS_FILE
from despur.core.workspace.project import Caller, Project
from despur.core.workspace.storage.disk import atomic_write
from despur.core.workspace.storage.inputs import content_of
from despur.core.workspace.storage.settings import AuditedInput, Settings
from despur.core.workspace.workspace import Workspace, make_folder, read_settings, require_writable, settings_if_any

PRESETS = ("thesis", "arras")


@dataclass(frozen=True)
class AuditPlan:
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
        if self.split == "grouped" and any(given.test for given in self.inputs):
            raise InputError(
                Option("split", "grouped"), " makes its own test rows. Give it or ", Option("test"), ", not both."
            )

    def tokenizer(self) -> Tokenizer:
        cased = False
        if self.preset == "arras" and self.spec and self.spec.has_vector_file:
            from despur.core.files.vector_files import has_case

            cased = has_case(Path(str(self.spec.vectors)))
        return Tokenizer(
            self.preset or "default", cased, self.preset == "arras" and not self.keep_headers, self.language
        )


def stored_plan(folder: Path) -> AuditPlan:
    """The audit that the workspace holds, to be run on its inputs as they are now."""
    old = read_settings(folder)
    inputs, spec = (
        [given.locate(folder) for given in old.sources],
        old.models[old.default_model].spec if old.default_model else None,
    )
    keep_headers = not old.tokenizer.drop_header
    return AuditPlan(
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


def start_audit(folder: Path, plan: AuditPlan, caller: Caller | None = None) -> Project:
    earlier, caller = settings_if_any(folder), caller or Caller()
    plan = replace(plan, inputs=list(map(with_labels_beside, plan.inputs)))
    _check(plan, earlier, caller.resources, folder)
    workspace, is_new = _read(folder, plan, caller.resources, caller.progress)
    project = Project(workspace, caller)
    recipe = plan.spec and Recipe(workspace.settings.fitted(plan.spec), plan.seed)
    name, save_model = project.models.train_unsaved(recipe) if recipe else (None, None)
    make_folder(folder)
    pairs = zip(workspace.settings.sources, plan.inputs, strict=True)
    workspace.settings.sources = [_kept(audited, given, plan, folder) for audited, given in pairs]
    if is_new:
        workspace.keep_corpus(workspace.corpus)
    if save_model:
        save_model()
    if earlier and earlier.demo and not plan.demo:
        _set_demo_aside(folder)
    with workspace.editing(replacing=True) as settings:
        if name and recipe:
            settings.make_default(name, recipe)
    workspace.tidy()
    return project


def _check(plan: AuditPlan, earlier: Settings | None, resources: Resources, folder: Path) -> None:
    if plan.demo and earlier and not earlier.demo:
        raise InputError(
            f"{folder} holds an audit of your own. To give the demo another, ",
            Command("demo", Option("workspace", "despur-demo")),
        )
    require_writable(folder)
    if plan.spec is not None:
        family_of(plan.spec)
    resources.check_device()


def _read(folder: Path, plan: AuditPlan, resources: Resources, progress: Progress) -> tuple[Workspace, bool]:
    """A workspace that exists only in memory, and whether its corpus is yet to be saved."""
    from pyarrow import default_memory_pool

    from despur.core.corpus.reading import read_corpus

    progress("Reading", None)
    reading = read_corpus(plan.inputs, plan.reading, keep_split=plan.split == "random")
    sources = [AuditedInput.of(given, folder) for given in plan.inputs]
    settings = Settings(
        sources, reading.options, plan.tokenizer(), plan.split, plan.seed, plan.preset, plan.relevance,
        reading.account(), use_model=plan.spec is not None, demo=plan.demo,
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
        from despur.core.compute.cluster import build_on_cluster

        workspace.corpus = build_on_cluster(
            resources.cluster, dataset, file_rows, settings.tokenizer, plan.split, plan.seed
        )
    else:
        workspace.corpus = Corpus.build(dataset, settings.tokenizer, plan.split, plan.seed)
    progress("Finding stems", None)
    workspace.corpus.find_stems()
    return workspace, True


def _kept(audited: AuditedInput, given: Input, plan: AuditPlan, folder: Path) -> AuditedInput:
    paths = {name: path for name in ("path", "labels") if (path := getattr(given, name)) in plan.transient}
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
