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
    """All that defines an audit: the files, how they are read, tokenised and split, and the model."""

    inputs: Sequence[Input]
    reading: ReadOptions = field(default_factory=ReadOptions)
    spec: ModelSpec | None = field(default_factory=ModelSpec)
    """The model to take or to train. With None, the corpus is audited without one."""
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
        if self.split == "grouped" and any(source.test for source in self.inputs):
            raise InputError(
                Option("split", "grouped"), " makes its own test rows. Give it or ", Option("test"), ", not both."
            )

    def tokenizer(self) -> Tokenizer:
        """Return the tokenizer of the preset. That of arras keeps letter case if the word vectors have it."""
        is_arras = self.preset == "arras"
        cased = False
        if is_arras and self.spec and self.spec.has_vector_file:
            from despur.core.files.vector_files import has_case

            cased = has_case(Path(str(self.spec.vectors)))
        drop_header = is_arras and not self.keep_headers
        return Tokenizer(self.preset or "default", cased, drop_header, self.language)


def stored_plan(folder: Path) -> AuditPlan:
    """Return the plan of the audit that a workspace holds, to be run on its inputs as they are now."""
    settings = read_settings(folder)
    return AuditPlan(
        inputs=[source.locate(folder) for source in settings.sources],
        reading=replace(settings.reading, conventions=None),
        spec=settings.models[settings.default_model].spec if settings.default_model else None,
        preset=settings.preset,
        split=settings.split,
        seed=settings.seed,
        language=settings.tokenizer.language,
        keep_headers=not settings.tokenizer.drop_header,
        relevance=settings.relevance,
        demo=settings.demo,
    )


def start_audit(folder: Path, plan: AuditPlan, caller: Caller | None = None) -> Project:
    """Read the corpus, train or take the model, and store both in `folder`, in place of any earlier audit."""
    earlier = settings_if_any(folder)
    caller = caller or Caller()
    plan = replace(plan, inputs=list(map(with_labels_beside, plan.inputs)))
    _require_feasible(plan, earlier, caller.resources, folder)

    workspace, is_new_corpus = _workspace_in_memory(folder, plan, caller.resources, caller.progress)
    project = Project(workspace, caller)
    recipe = Recipe(workspace.settings.completed_spec(plan.spec), plan.seed) if plan.spec else None
    model_id, save_model = project.models.train_unsaved(recipe) if recipe else (None, None)

    make_folder(folder)
    sources = zip(workspace.settings.sources, plan.inputs, strict=True)
    workspace.settings.sources = [_with_lasting_files(audited, source, plan, folder) for audited, source in sources]
    if is_new_corpus:
        workspace.keep_corpus(workspace.corpus)
    if save_model:
        save_model()
    if earlier and earlier.demo and not plan.demo:
        _set_demo_aside(folder)
    with workspace.editing(replacing=True) as settings:
        if model_id and recipe:
            settings.make_default(model_id, recipe)
    workspace.tidy()
    return project


def _require_feasible(plan: AuditPlan, earlier: Settings | None, resources: Resources, folder: Path) -> None:
    """Fail before the slow work if the folder, the kind of model or the device cannot be used."""
    if plan.demo and earlier and not earlier.demo:
        raise InputError(
            f"{folder} holds an audit of your own. To give the demo another, ",
            Command("demo", Option("workspace", "despur-demo")),
        )
    require_writable(folder)
    if plan.spec is not None:
        family_of(plan.spec)
    resources.check_device()


def _workspace_in_memory(
    folder: Path, plan: AuditPlan, resources: Resources, progress: Progress
) -> tuple[Workspace, bool]:
    """Read the input into a workspace that is not yet stored. Also return whether its corpus is yet to be saved."""
    from pyarrow import default_memory_pool

    from despur.core.corpus.loading import read_corpus

    progress("Reading", None)
    reading = read_corpus(plan.inputs, plan.reading, keep_split=plan.split == "random")
    settings = Settings(
        sources=[AuditedInput.of(source, folder) for source in plan.inputs],
        reading=reading.options,
        tokenizer=plan.tokenizer(),
        split=plan.split,
        seed=plan.seed,
        preset=plan.preset,
        relevance=plan.relevance,
        account=reading.account(),
        use_model=plan.spec is not None,
        demo=plan.demo,
    )
    workspace = Workspace(folder, settings, progress)
    stored = workspace.stored_corpus()
    if stored is not None:
        if reading.gave(stored):
            workspace.corpus = stored
            return workspace, False
        shutil.rmtree(workspace.cache.folder)

    progress("Tokenising", None)
    dataset = reading.dataset()
    file_rows = reading.file_rows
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


def _with_lasting_files(audited: AuditedInput, source: Input, plan: AuditPlan, folder: Path) -> AuditedInput:
    """Copy the transient files of an input into the workspace, and return the input that refers to those copies."""
    lasting = source
    if source.path in plan.transient:
        lasting = replace(lasting, path=_copy_into(folder, source.path))
    if source.labels and source.labels in plan.transient:
        lasting = replace(lasting, labels=_copy_into(folder, source.labels))
    return audited if lasting is source else AuditedInput.of(lasting, folder)


def _copy_into(folder: Path, path: Path) -> Path:
    """Copy a file to the inputs of a workspace, under a digest of its content, and return the copy."""
    copy = folder / "inputs" / content_of(path)[:12] / path.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(copy) as temporary:
        shutil.copyfile(path, temporary)
    return copy


def _set_demo_aside(folder: Path) -> None:
    """Rename the demo's verdicts and delete its rounds. They are about its words, and must not filter real data."""
    if (folder / VERDICTS_FILE).exists():
        (folder / VERDICTS_FILE).replace(folder / f"demo-{VERDICTS_FILE}")
    for rounds in ("trials", "fixes"):
        shutil.rmtree(folder / rounds, ignore_errors=True)
