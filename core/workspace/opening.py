"""Starts an audit. Nothing is written until the input has been read and the model trained."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..corpus.corpus import Corpus
from ..corpus.reading.options import Input, ReadOptions
from ..corpus.split import SPLITS
from ..corpus.stems import LANGUAGES
from ..corpus.tokenizer import Tokenizer
from ..errors import InputError, require_choice
from ..evaluate.recipes import Recipe
from ..explain.relevance import METHODS
from ..models import family_of
from ..models.spec import ModelSpec, Resources
from ..progress import Progress
from .corpus_file import load_corpus, save_corpus
from .files import DAMAGED, whole
from .history import History
from .inputs import content_of
from .models import Models
from .settings import Settings, Source
from .verdicts import VERDICTS_FILE
from .workspace import CORPUS_FILE, Workspace, make_folder, read_settings, settings_if_any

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
            raise InputError("--seed must be 0 or more.")
        if self.split == "grouped" and any(given.test for given in self.inputs):
            raise InputError("--split grouped makes its own test rows. Give it or --test, not both.")

    def tokenizer(self) -> Tokenizer:
        vectors, cased = self.spec and self.spec.vectors, False
        if self.preset == "arras" and vectors and vectors not in ("skipgram", "cbow") and not vectors.startswith("hf:"):
            from ..corpus.reading.vector_files import has_case

            cased = has_case(Path(vectors))
        return Tokenizer(
            self.preset or "default", cased, self.preset == "arras" and not self.keep_headers, self.language
        )


def repeat_request(folder: Path) -> AuditRequest:
    """The audit that the workspace holds, to be run on its inputs as they are now."""
    old = read_settings(folder)
    inputs, spec = (
        [source.locate(folder) for source in old.sources],
        old.models[old.default_model].spec if old.default_model else None,
    )
    keep_headers = not old.tokenizer.drop_header
    return AuditRequest(
        inputs,
        old.reading,
        spec,
        old.preset,
        old.split,
        old.seed,
        old.tokenizer.language,
        keep_headers,
        old.relevance,
        demo=old.demo,
    )


def start_audit(
    folder: Path, request: AuditRequest, resources: Resources, progress: Progress
) -> tuple[Workspace, History, Models]:
    earlier = settings_if_any(folder)
    _check(request, earlier, resources, folder)
    workspace, is_new = _read(folder, request, resources, progress)
    history = History(workspace)
    models = Models(workspace, history, resources)
    recipe = request.spec and Recipe(replace(request.spec, preset=request.preset).located(), request.seed)
    name, save_model = models.train_unsaved(recipe) if recipe else (None, None)
    make_folder(folder)
    workspace.settings.sources = [
        _kept(source, given, request, folder)
        for source, given in zip(workspace.settings.sources, request.inputs, strict=True)
    ]
    if is_new:
        workspace.keep(CORPUS_FILE, workspace.corpus, save_corpus)
    if save_model:
        save_model()
    if earlier and earlier.demo and not request.demo:
        _set_demo_aside(folder)
    with workspace.editing(replacing=True) as settings:
        if name and recipe:
            settings.make_default(name, recipe)
    workspace.tidy()
    return workspace, history, models


def _check(request: AuditRequest, earlier: Settings | None, resources: Resources, folder: Path) -> None:
    if request.demo and earlier and not earlier.demo:
        raise InputError(f"{folder} holds an audit of your own. Give the demo another: despur demo -w despur-demo")
    if request.spec is not None:
        family_of(request.spec)
    resources.check_device()


def _read(folder: Path, request: AuditRequest, resources: Resources, progress: Progress) -> tuple[Workspace, bool]:
    """A workspace that exists only in memory, and whether its corpus is yet to be saved."""
    from ..corpus.reading.reading import read_corpus

    progress("Reading", None)
    reading = read_corpus(request.inputs, request.reading)
    sources = [Source.of(given, folder) for given in request.inputs]
    settings = Settings(
        sources, reading.options, request.tokenizer(), request.split, request.seed, request.preset, request.relevance,
        reading.account(), use_model=request.spec is not None, demo=request.demo,
    )  # fmt: skip
    workspace = Workspace(folder, settings, progress)
    workspace.input_problem = None
    try:
        workspace.corpus = load_corpus(workspace.derived / CORPUS_FILE, settings.tokenizer)
        return workspace, False
    except DAMAGED:
        progress("Tokenising", None)
    dataset, file_rows = reading.dataset(), reading.file_rows
    del reading
    if resources.cluster:
        from .cluster import build_on_cluster

        workspace.corpus = build_on_cluster(
            resources.cluster, dataset, file_rows, settings.tokenizer, request.split, request.seed
        )
    else:
        workspace.corpus = Corpus.build(dataset, settings.tokenizer, request.split, request.seed)
    progress("Finding stems", None)
    workspace.corpus.find_stems()
    return workspace, True


def _kept(source: Source, given: Input, request: AuditRequest, folder: Path) -> Source:
    paths = {name: path for name in ("path", "labels") if (path := getattr(given, name)) in request.transient}
    for name, path in paths.items():
        paths[name] = folder / "inputs" / content_of(path)[:12] / path.name
        paths[name].parent.mkdir(parents=True, exist_ok=True)
        with whole(paths[name]) as temporary:
            shutil.copyfile(path, temporary)
    return Source.of(replace(given, **paths), folder) if paths else source


def _set_demo_aside(folder: Path) -> None:
    """The demo's verdicts are about the demo's words, and must not filter real data."""
    if (folder / VERDICTS_FILE).exists():
        (folder / VERDICTS_FILE).replace(folder / f"demo-{VERDICTS_FILE}")
    shutil.rmtree(folder / "trials", ignore_errors=True)
