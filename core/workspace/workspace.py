"""The folder itself: its settings, its corpus, and the cache of everything derived."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..corpus.corpus import Corpus
from ..corpus.reading.options import Input
from ..errors import InputError, warn
from ..progress import Progress, silent
from .corpus_file import load_corpus, save_corpus
from .files import DAMAGED, TEMPORARY, locked, read_json, write_json
from .settings import DERIVATION, FORMAT, Settings
from .verdicts import VERDICTS_FILE

if TYPE_CHECKING:
    from ..corpus.reading.reading import Reading

Value = TypeVar("Value")

SETTINGS_FILE = "despur.json"
CORPUS_FILE = "corpus.safetensors"
_KEPT_CORPORA = 3
_IGNORED = "# Everything else can be made again from despur.json and the input.\n.lock\n*.partial\nderived/\njobs/\n"


class NoAudit(InputError):
    """The folder holds no audit yet."""


def read_settings(folder: Path) -> Settings:
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise NoAudit(f"There is no audit in {folder} yet. Run: despur audit FILE, or name another workspace with -w.")
    try:
        stored = read_json(path)
        if stored["format"] <= FORMAT:
            return Settings.from_json(stored)
    except DAMAGED:
        raise NoAudit(f"{path} is damaged. Run despur audit FILE to write it again; the verdicts are safe.") from None
    raise InputError(
        f"{folder} has workspace format {stored['format']}, and this despur reads up to format {FORMAT}. "
        "Upgrade despur."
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
        raise InputError(f"Cannot make the workspace {folder}: {error.strerror}. Name another with -w.") from None
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(_IGNORED)


def check_writable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. Make it first, or choose another.")


def _evaluated(trial: Path) -> list[str]:
    with suppress(*DAMAGED):
        return list(read_json(trial)["eval_files"])
    return []


class Workspace:
    def __init__(self, folder: Path, settings: Settings, progress: Progress = silent) -> None:
        self.folder, self.settings, self.progress = folder, settings, progress
        self.derived = folder / "derived" / f"{settings.corpus_key}-{DERIVATION}"
        self._has_warned = False

    @property
    def inputs(self) -> list[Input]:
        return [source.locate(self.folder) for source in self.settings.sources]

    @cached_property
    def input_problem(self) -> str | None:
        files = [file for source in self.settings.sources for file in source.files]
        return next(
            (f"The input {file.name} {problem}" for file in files if (problem := file.problem(self.folder))), None
        )

    @cached_property
    def corpus(self) -> Corpus:
        return self.cached(
            CORPUS_FILE, lambda path: load_corpus(path, self.settings.tokenizer), self._read_again, save_corpus
        )

    def reading(self) -> "Reading":
        from ..corpus.reading.reading import read_corpus

        return read_corpus(self.inputs, self.settings.reading)

    def check_output(self, path: Path, also_read: Sequence[Path] = ()) -> None:
        target = path.resolve()
        inputs = [*also_read, *(file.locate(self.folder) for source in self.settings.sources for file in source.files)]
        inputs += [Path(name) for trial in self.folder.glob("trials/*.json") for name in _evaluated(trial)]
        if any(
            own.exists() and (target.is_relative_to(own.resolve()) or (target.exists() and target.samefile(own)))
            for own in inputs
        ):
            raise InputError(f"{path} is an input of this audit, and inputs are never written. Choose another name.")
        if target in [(self.folder / name).resolve() for name in (SETTINGS_FILE, VERDICTS_FILE)]:
            raise InputError(f"{path} belongs to the workspace. Choose another name.")
        check_writable(path)

    def cached(
        self, name: str, load: Callable[[Path], Value], make: Callable[[], Value], save: Callable[[Path, Value], None]
    ) -> Value:
        """What is missing or damaged is made again. Where it cannot be saved, the answer is still given."""
        try:
            value = load(self.derived / name)
        except DAMAGED:
            pass
        else:
            self._warn_of_input()
            return value
        self.keep(name, value := make(), save)
        return value

    def cached_json(self, name: str, make: Callable[[], Any]) -> Any:
        return self.cached(
            name, lambda path: read_json(path)["value"], make, lambda path, value: write_json(path, {"value": value})
        )

    def keep(self, name: str, value: Value, save: Callable[[Path, Value], None]) -> None:
        try:
            self.derived.mkdir(parents=True, exist_ok=True)
            save(self.derived / name, value)
        except OSError as error:
            warn(f"Cannot save results in {self.folder} ({error.strerror or error}), so they will be computed again.")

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

    def tidy(self) -> None:
        """Removes what was derived from all but the latest corpora, and what killed processes left half written."""
        with suppress(OSError):
            others = sorted(
                set(self.derived.parent.glob("????????????-*")) - {self.derived}, key=lambda path: -path.stat().st_mtime
            )
            for old in others[_KEPT_CORPORA - 1 :] if not self.derived.parent.is_symlink() else []:
                shutil.rmtree(old, ignore_errors=True)
            for partial in [*self.folder.glob(f".*{TEMPORARY}"), *self.derived.glob(f".*{TEMPORARY}")]:
                if partial.stat().st_mtime < time.time() - 3_600:
                    partial.unlink()

    def _warn_of_input(self) -> None:
        if self._has_warned or self.input_problem is None:
            return
        self._has_warned = True
        warn(
            f"{self.input_problem} since the audit, and these results are of the earlier data. "
            "To update them, run: despur audit"
            if self.input_problem.endswith("changed")
            else f"{self.input_problem}. Everything still works from the workspace's copy, "
            "except that exports lack the other columns."
        )

    def _read_again(self) -> Corpus:
        if self.input_problem:
            raise InputError(
                f"{self.input_problem}, and the workspace has no copy of the corpus. mark and filter still work; "
                "for the rest, run: despur audit FILE"
            )
        self.progress("Reading", None)
        settings = self.settings
        corpus = Corpus.build(self.reading().dataset(), settings.tokenizer, settings.split, settings.seed)
        corpus.find_stems()
        return corpus
