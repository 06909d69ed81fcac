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
_IGNORED = "# Everything else can be made again from despur.json and the input.\n.lock\n*.partial\nderived/\njobs/\n"


def read_settings(folder: Path) -> Settings:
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
        if (found := as_record(stored.get("format"), int)) <= FORMAT:
            return Settings.from_json(stored)
    except Unusable:
        raise NoAudit(
            f"{path} is damaged, but the verdicts are safe. To write it again, ", Command("audit", "FILE")
        ) from None
    raise InputError(
        f"{folder} has workspace format {found}, and this despur reads up to format {FORMAT}. Upgrade despur."
    )


def settings_if_any(folder: Path) -> Settings | None:
    try:
        return read_settings(folder)
    except NoAudit:
        return None


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"Cannot make the workspace {folder}: {error.strerror}. Name another with ", Option("workspace"), "."
        ) from None
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(_IGNORED)


def require_writable(folder: Path) -> None:
    """Fails now, rather than after the training."""
    nearest = next(own for own in (folder.absolute(), *folder.absolute().parents) if own.exists())
    for own in (own for own in (nearest, folder / "trials") if own is nearest or own.exists()):
        try:
            tempfile.TemporaryFile(dir=own).close()
        except OSError as error:
            raise InputError(
                f"Cannot write in the workspace {folder}: {error.strerror}. Copy it, or name another with ",
                Option("workspace"),
                ".",
            ) from None


def check_writable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. Make it first, or choose another.")


class Workspace:
    def __init__(self, folder: Path, settings: Settings, progress: Progress = silent) -> None:
        self.folder, self.settings, self.progress = folder, settings, progress
        self.cache = Cache(folder, settings.corpus_key, self._warn_of_input)
        self._has_warned = False
        self.new_labels: tuple[str, ...] = ()
        self._plain: Self | None = None
        self.verdicts = VerdictLog(folder / VERDICTS_FILE, self.respelled)
        self.trials = Rounds(folder / "trials", settings.corpus_key, read_trial)
        self.fixes = Rounds(folder / "fixes", settings.corpus_key, read_fix)

    @property
    def inputs(self) -> list[Input]:
        return [given.locate(self.folder) for given in self.settings.sources]

    def input_problem(self, thorough: bool = False) -> InputProblem | None:
        """Return the first input that is not as it was audited. With `thorough`, every file is read in full."""
        for file in self.settings.files:
            if fault := file.fault(self.folder, thorough):
                return InputProblem(file.name, fault)
        return None

    @cached_property
    def corpus(self) -> Corpus:
        if (corpus := self.stored_corpus()) is None:
            self.keep_corpus(corpus := self._read_again())
        else:
            self._warn_of_input()
        return replace(corpus, is_model_labelled=True) if self.settings.is_model_labelled else corpus

    @property
    def audited_corpus(self) -> Corpus:
        """The corpus without the `new_labels`."""
        return self._plain.corpus if self._plain else self.corpus

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Return the same workspace, with a corpus that has those classes too, though no training row has them."""
        plain = self._plain or self
        if not labels:
            return plain
        corpus = plain.corpus.with_labels(labels)
        view = copy(plain)
        view._plain, view.new_labels, view.corpus = plain, tuple(labels), corpus
        return view

    def context(self) -> Context:
        sets = self.proposed_sets() | self.verdicts.sets()
        return Context(lambda: self._training_rows, sets, set(self.verdicts.terms(GENUINE)))

    @cached_property
    def advice(self) -> Advice | None:
        return load_advice(self.cache.folder)

    def keep_advice(self, advice: Advice) -> None:
        self.advice = advice
        self.cache.keep(ADVICE_FILE, advice, save_advice)

    def proposed_sets(self) -> dict[str, list[str]]:
        return {own.name: own.terms for own in (self.advice.concepts if self.advice else ())}

    def bound(self, terms: Iterable[str]) -> tuple[str, ...]:
        """Each spelled so that it means the same without this workspace."""
        context = self.context()
        return tuple(bind(self.settings.speller, term, context) for term in terms)

    def respelled(self, term: str) -> str:
        """A stored term as it is spelled today. A stem goes by one word of the corpus, however it was typed."""
        if term.endswith("*") and isinstance(stem := parse(self.settings.speller, term), Stem):
            with suppress(InputError):
                vocabulary = self.corpus.tokens.vocabulary
                is_bare = stem.name in self._shown_words and vocabulary.known_stem(stem.name, stem.field or 0) is None
                own = stem.name if is_bare else vocabulary.stem_of(stem.name)
                return replace(stem, name=self._shown_words.get(own, stem.name)).spelling
        return self.settings.respelled(term)

    @cached_property
    def _shown_words(self) -> dict[str, str]:
        return shown_words(self.corpus.tokens.vocabulary, self.corpus.word_counts.rows)

    @cached_property
    def _training_rows(self) -> Rows:
        return self.corpus.rows.take(self.corpus.train)

    def stored_corpus(self) -> Corpus | None:
        """One that other code tokenised is tokenised again from its stored text, so that the input is not needed."""
        try:
            corpus, is_current = load_corpus(self.cache.folder / CORPUS_FILE, self.settings.tokenizer)
        except Unusable:
            return None
        if not is_current:
            self.keep_corpus(corpus := corpus.retokenised(corpus.texts, self.settings.tokenizer))
        return corpus

    def keep_corpus(self, corpus: Corpus) -> None:
        corpus.find_stems()
        self.cache.keep(CORPUS_FILE, corpus, save_corpus)

    def reading(self) -> "Reading":
        from despur.core.corpus.reading import read_corpus

        return read_corpus(self.inputs, self.settings.reading, keep_split=self.settings.split == "random")

    def check_output(self, path: Path, also_read: Sequence[Path] = ()) -> None:
        target = path.resolve()
        inputs = [*also_read, *(file.locate(self.folder) for file in self.settings.files)]
        inputs += [Path(name) for trial in self.trials.rounds() for name in trial.eval_files]
        if any(
            own.exists() and (target.is_relative_to(own.resolve()) or (target.exists() and target.samefile(own)))
            for own in inputs
        ):
            raise InputError(f"{path} is an input of this audit, and inputs are never written. Choose another name.")
        if target in [(self.folder / name).resolve() for name in (SETTINGS_FILE, VERDICTS_FILE)]:
            raise InputError(f"{path} belongs to the workspace. Choose another name.")
        check_writable(path)

    @contextmanager
    def editing(self, replacing: bool = False) -> Iterator[Settings]:
        """Other processes may have added models meanwhile, so the settings are read again under the lock."""
        with locked(self.folder):
            current = settings_if_any(self.folder)
            if current is not None and current.corpus_key == self.settings.corpus_key:
                self.settings.models = current.models | self.settings.models
            elif current is not None and not replacing:
                raise InputError(f"{self.folder} was audited again, with other data, while this ran. Run it again.")
            yield self.settings
            write_json(self.folder / SETTINGS_FILE, self.settings.to_json(), indent=2)
            upgrade(self.folder)

    def tidy(self) -> None:
        """Also removes the copies of inputs that neither the audit nor a trial refers to."""
        self.cache.tidy()
        used = [file.locate(self.folder) for file in self.settings.files]
        used += [Path(name) for trial in self.trials.rounds() for name in trial.eval_files]
        root = self.folder.resolve() / "inputs"
        for kept in root.glob("[0-9a-f]" * 12) if not root.is_symlink() else ():
            if not any(path.resolve().is_relative_to(kept) for path in used):
                shutil.rmtree(kept, ignore_errors=True)

    def _warn_of_input(self) -> None:
        problem, self._has_warned = None if self._has_warned else self.input_problem(), True
        if problem and problem.fault == InputFault.CHANGED:
            warn(
                f"{problem} since the audit, and these results are of the earlier data. To update them, ",
                Command("audit"),
            )
        elif problem:
            warn(
                f"{problem}. Everything still works from the workspace's copy, "
                "except that exports lack the other columns."
            )

    def _read_again(self) -> Corpus:
        if problem := self.input_problem():
            raise InputError(
                f"{problem}, and the workspace has no copy of the corpus. Verdicts can still be given "
                "and listed; for the rest, ",
                Command("audit", "FILE"),
            )
        self.progress("Reading", None)
        settings = self.settings
        return Corpus.build(self.reading().dataset(), settings.tokenizer, settings.split, settings.seed)
