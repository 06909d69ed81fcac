"""The folder itself: its settings, verdicts, trials and corpus."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.errors import Command, InputError, NoAudit, Option, Unusable, warn
from despur.core.files.options import Input
from despur.core.progress import Progress, silent
from despur.core.terms.parser import bind, parse
from despur.core.terms.stem import Stem, shown_words
from despur.core.terms.term import Context

from .log.lines import GENUINE
from .log.verdict_log import VERDICTS_FILE, VerdictLog
from .storage.advice_file import ADVICE_FILE, Advice, load_advice, save_advice
from .storage.cache import Cache
from .storage.corpus_file import load_corpus, save_corpus
from .storage.disk import as_record, locked, read_json, write_json
from .storage.inputs import InputFault, InputProblem
from .storage.migration import FORMAT, SETTINGS_FILE, upgrade
from .storage.rounds import Rounds, read_fix, read_trial
from .storage.settings import Settings

if TYPE_CHECKING:
    from despur.core.corpus.reading import Reading

CORPUS_FILE = "corpus.safetensors"
_GITIGNORE = "# Everything else can be made again from despur.json and the input.\n.lock\n*.partial\nderived/\njobs/\n"


def read_settings(folder: Path) -> Settings:
    """Return a workspace's settings. Raise `NoAudit` if they are missing or damaged, and refuse a newer format."""
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise NoAudit(
            f"There is no audit in {folder} yet. ",
            Command("audit", "FILE"),
            ", or name another ",
            Option("workspace"),
            ".",
        )
    try:
        stored = as_record(read_json(path), dict[str, Any])
        version = as_record(stored.get("format"), int)
        if version <= FORMAT:
            return Settings.from_json(stored)
    except Unusable:
        raise NoAudit(
            f"{path} is damaged, but the verdicts are safe. To write it again, ", Command("audit", "FILE")
        ) from None
    raise InputError(
        f"{folder} has workspace format {version}, and this despur reads up to format {FORMAT}. Upgrade despur."
    )


def settings_if_any(folder: Path) -> Settings | None:
    """Return a workspace's settings, or None if they are missing or damaged."""
    try:
        return read_settings(folder)
    except NoAudit:
        return None


def make_folder(folder: Path) -> None:
    """Make the folder of a workspace and its .gitignore, where they do not exist yet."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"Cannot make the workspace {folder}: {error.strerror}. Name another with ", Option("workspace"), "."
        ) from None
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(_GITIGNORE)


def require_writable(folder: Path) -> None:
    """Raise if a workspace cannot be written in, or made. It is better to learn that before a model is trained."""
    absolute = folder.absolute()
    nearest_existing = next(path for path in (absolute, *absolute.parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest_existing).close()
        if (folder / "trials").exists():
            tempfile.TemporaryFile(dir=folder / "trials").close()
    except OSError as error:
        raise InputError(
            f"Cannot write in the workspace {folder}: {error.strerror}. Copy it, or name another with ",
            Option("workspace"),
            ".",
        ) from None


def check_writable(path: Path) -> None:
    """Raise if an output file's path is a folder, or lies in a folder that does not exist."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. Make it first, or choose another.")


class Workspace:
    """An audit's folder. The corpus, the log and the rounds are each read only when they are first needed."""

    def __init__(self, folder: Path, settings: Settings, progress: Progress = silent) -> None:
        self.folder = folder
        self.settings = settings
        self.progress = progress
        self.cache = Cache(folder, settings.corpus_key, self._warn_of_input)
        self.verdicts = VerdictLog(folder / VERDICTS_FILE, self.respelled)
        self.trials = Rounds(folder / "trials", settings.corpus_key, read_trial)
        self.fixes = Rounds(folder / "fixes", settings.corpus_key, read_fix)
        self.new_labels: tuple[str, ...] = ()
        """The classes that `with_labels` has added to the corpus."""
        self._original: Self | None = None
        """In a view that `with_labels` made, the workspace without those classes."""
        self._has_checked_input = False

    # The input files

    @property
    def inputs(self) -> list[Input]:
        """The audited inputs, with the paths that they have now."""
        return [source.locate(self.folder) for source in self.settings.sources]

    def input_problem(self, thorough: bool = False) -> InputProblem | None:
        """Return the first input that is not as it was audited. With `thorough`, every file is read in full."""
        for file in self.settings.files:
            if fault := file.fault(self.folder, thorough):
                return InputProblem(file.name, fault)
        return None

    def reading(self) -> "Reading":
        """Read the input files again with the audit's options. Unlike the corpus, the result has every column."""
        from despur.core.corpus.loading import read_corpus

        return read_corpus(self.inputs, self.settings.reading, keep_split=self.settings.split == "random")

    def _warn_of_input(self) -> None:
        """Warn if an input has changed or is out of reach. Only the first call looks."""
        if self._has_checked_input:
            return
        problem = self.input_problem()
        self._has_checked_input = True
        if problem is None:
            return
        if problem.fault == InputFault.CHANGED:
            warn(
                f"{problem} since the audit, and these results are of the earlier data. To update them, ",
                Command("audit"),
            )
        else:
            warn(
                f"{problem}. Everything still works from the workspace's copy, "
                "except that exports lack the other columns."
            )

    def _files_in_use(self) -> list[Path]:
        """Return the files that the audit read, and those that any trial was evaluated on."""
        audited = [file.locate(self.folder) for file in self.settings.files]
        evaluated = [Path(name) for trial in self.trials.rounds() for name in trial.eval_files]
        return audited + evaluated

    # The corpus

    @cached_property
    def corpus(self) -> Corpus:
        """The tokenised and split rows. They come from the cache, or are made again from the input."""
        corpus = self.stored_corpus()
        if corpus is None:
            corpus = self._corpus_from_input()
            self.keep_corpus(corpus)
        else:
            self._warn_of_input()
        return replace(corpus, is_model_labelled=True) if self.settings.is_model_labelled else corpus

    @property
    def audited_corpus(self) -> Corpus:
        """The corpus without the `new_labels`."""
        return self._original.corpus if self._original else self.corpus

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Return a view of the workspace whose corpus has those classes too, though no training row has them."""
        original = self._original or self
        if not labels:
            return original
        corpus = original.corpus.with_labels(labels)
        view = copy(original)
        view._original = original
        view.new_labels = tuple(labels)
        view.corpus = corpus
        return view

    def stored_corpus(self) -> Corpus | None:
        """Return the corpus in the cache, or None if it is missing or damaged.

        If other code tokenised it, it is tokenised again from its stored text, so that the input is not needed.
        """
        try:
            corpus, is_current = load_corpus(self.cache.folder / CORPUS_FILE, self.settings.tokenizer)
        except Unusable:
            return None
        if not is_current:
            corpus = corpus.retokenised(corpus.texts, self.settings.tokenizer)
            self.keep_corpus(corpus)
        return corpus

    def keep_corpus(self, corpus: Corpus) -> None:
        """Store a corpus in the cache, with the stems of its words."""
        corpus.find_stems()
        self.cache.keep(CORPUS_FILE, corpus, save_corpus)

    def _corpus_from_input(self) -> Corpus:
        """Build the corpus again, or raise if the input is no longer as it was audited."""
        if problem := self.input_problem():
            raise InputError(
                f"{problem}, and the workspace has no copy of the corpus. Verdicts can still be given "
                "and listed; for the rest, ",
                Command("audit", "FILE"),
            )
        self.progress("Reading", None)
        settings = self.settings
        return Corpus.build(self.reading().dataset(), settings.tokenizer, settings.split, settings.seed)

    # Terms and sets

    def context(self) -> Context:
        """Return what a term's meaning can depend on: the training rows, the sets, and the genuine terms."""
        sets = self.proposed_sets() | self.verdicts.sets()
        return Context(lambda: self._training_rows, sets, set(self.verdicts.terms(GENUINE)))

    @cached_property
    def advice(self) -> Advice | None:
        """What `suggest` last found on this corpus, if it has been run."""
        return load_advice(self.cache.folder)

    def keep_advice(self, advice: Advice) -> None:
        """Store what `suggest` has found, in place of the earlier advice."""
        self.advice = advice
        self.cache.keep(ADVICE_FILE, advice, save_advice)

    def proposed_sets(self) -> dict[str, list[str]]:
        """Return the members of each set that `suggest` has proposed."""
        concepts = self.advice.concepts if self.advice else []
        return {concept.name: concept.terms for concept in concepts}

    def bound(self, terms: Iterable[str]) -> tuple[str, ...]:
        """Return the terms, spelled so that they mean the same without this workspace: a set lists its members."""
        context = self.context()
        return tuple(bind(self.settings.speller, term, context) for term in terms)

    def respelled(self, term: str) -> str:
        """Return a stored term in its current spelling. A stem goes by one word of the corpus, however it was typed."""
        parsed = parse(self.settings.speller, term) if term.endswith("*") else None
        if isinstance(parsed, Stem):
            # Without the corpus, a stem stays as it was typed.
            with suppress(InputError):
                return replace(parsed, name=self._shown_word_for(parsed)).spelling
        return self.settings.respelled(term)

    def _shown_word_for(self, term: Stem) -> str:
        """Return the word that stands for a stem, which was typed as any of its words or as the bare stem."""
        vocabulary = self.corpus.tokens.vocabulary
        is_bare = term.name in self._shown_words and vocabulary.known_stem(term.name, term.field or 0) is None
        stem = term.name if is_bare else vocabulary.stem_of(term.name)
        return self._shown_words.get(stem, term.name)

    @cached_property
    def _shown_words(self) -> dict[str, str]:
        return shown_words(self.corpus.tokens.vocabulary, self.corpus.word_counts.rows)

    @cached_property
    def _training_rows(self) -> Rows:
        return self.corpus.rows.take(self.corpus.train)

    # Writing

    def check_output(self, path: Path, also_read: Sequence[Path] = ()) -> None:
        """Raise if writing a file would overwrite an input, the settings or the log, or cannot work.

        `also_read` are the further inputs of the command at hand.
        """
        target = path.resolve()
        if any(_would_overwrite(target, source) for source in [*also_read, *self._files_in_use()]):
            raise InputError(f"{path} is an input of this audit, and inputs are never written. Choose another name.")
        if target in [(self.folder / name).resolve() for name in (SETTINGS_FILE, VERDICTS_FILE)]:
            raise InputError(f"{path} belongs to the workspace. Choose another name.")
        check_writable(path)

    @contextmanager
    def editing(self, replacing: bool = False) -> Iterator[Settings]:
        """Yield the settings to change under the workspace's lock, and write them afterwards.

        Models that other processes have added meanwhile are kept. If one has audited other data, this raises, unless
        the caller is `replacing` the audit.
        """
        with locked(self.folder):
            on_disk = settings_if_any(self.folder)
            if on_disk is not None and on_disk.corpus_key == self.settings.corpus_key:
                self.settings.models = on_disk.models | self.settings.models
            elif on_disk is not None and not replacing:
                raise InputError(f"{self.folder} was audited again, with other data, while this ran. Run it again.")
            yield self.settings
            write_json(self.folder / SETTINGS_FILE, self.settings.to_json(), indent=2)
            upgrade(self.folder)

    def tidy(self) -> None:
        """Remove old derived files, and the copies of inputs that neither the audit nor a trial refers to."""
        self.cache.tidy()
        in_use = self._files_in_use()
        root = self.folder.resolve() / "inputs"
        if root.is_symlink():
            return
        for copy_folder in root.glob("[0-9a-f]" * 12):
            if not any(path.resolve().is_relative_to(copy_folder) for path in in_use):
                shutil.rmtree(copy_folder, ignore_errors=True)


def _would_overwrite(target: Path, source: Path) -> bool:
    """Return whether a resolved path is an existing input, a link to it, or inside it if it is a folder."""
    if not source.exists():
        return False
    return target.is_relative_to(source.resolve()) or (target.exists() and target.samefile(source))
