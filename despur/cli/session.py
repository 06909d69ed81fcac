"""What every command has: a workspace, a place for progress, and one way to answer or to fail."""

import json
import os
import shlex
import shutil
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from despur.core.commands.request import About, Request
from despur.core.compute.resources import Resources
from despur.core.display import counted, printable
from despur.core.errors import DespurError, InputError, Message, Option, worded
from despur.core.models.registry import must_be_named
from despur.core.threads import use_threads
from despur.core.workspace.project import Caller, Project, default_workspace
from despur.core.workspace.storage.disk import scratch_folder

from .progress import Reporter
from .typed import given_options
from .wording import as_typed

FAILED_CHECK = 1
BAD_INPUT = 2
FAILURE = 3
INTERRUPTED = 130

_ALWAYS_KEPT = ("--model", "--device", "--threads", "--budget")
_READING = (
    *("--text", "--label", "--labels", "--label-map", "--positive"),
    *("--header", "--delimiter", "--quote", "--encoding", "--sheet", "--skip-bad-lines"),
)


@dataclass
class Answer:
    """What a command gives back, for a program and for a person."""

    facts: dict[str, Any]
    """For --json."""
    view: Callable[[], Iterable[Any]]
    """For people: strings, figures and Rich objects."""
    status: int = 0
    receipt: str = ""
    """What was written, in a line. The app shows it when a job ends."""

    @classmethod
    def of_receipt(cls, facts: dict[str, Any], receipt: str) -> Self:
        """Return an answer whose whole view is its receipt."""
        return cls(facts, lambda: [receipt], receipt=receipt)


@dataclass(frozen=True, kw_only=True)
class SessionOptions(Request):
    """The options that every command takes."""

    HEADING: ClassVar[str] = "For every command"

    workspace: Annotated[
        Path | None,
        About("Where your work is kept. [default: $DESPUR_WORKSPACE, else ./despur-workspace]", "DIR", short="w"),
    ] = None
    as_json: Annotated[bool, About("Print one JSON object and nothing else.", name="json")] = False
    device: Annotated[str, About("auto, cpu, cuda or cuda:N.", "NAME")] = "auto"
    threads: Annotated[int | None, About("[default: every core that it may use]", "N", minimum=1)] = None
    view: Annotated[str | None, About("Narrow the candidates, a verdict or the figures to one label.", "LABEL")] = None
    budget: Annotated[
        int | None, About("The most texts to send to a served model. [default: 5,000]", "N", minimum=1)
    ] = None


class Session:
    """One run of one command."""

    def __init__(self, options: SessionOptions) -> None:
        self.options = options
        self.folder = options.workspace or default_workspace()
        self.progress = Reporter()
        self.resources = Resources(options.device, processes=True, budget=options.budget)
        self.project: Project | None = None
        """The project that was opened, which --json says is out of date if it is."""
        self.copies: list[Path] = []
        """Those made of standard input and of pipes."""
        self._cleanup = ExitStack()

    @cached_property
    def scratch(self) -> Path:
        """A folder that is deleted when the command ends."""
        return self._cleanup.enter_context(scratch_folder())

    @property
    def has_terminal(self) -> bool:
        """Whether the app can be opened."""
        return sys.stdin.isatty() and sys.stdout.isatty() and not self.options.as_json

    @property
    def can_ask(self) -> bool:
        """Whether somebody is there to answer a question."""
        return sys.stdin.isatty() and sys.stderr.isatty()

    def caller(self, cluster: str | None = None) -> Caller:
        """Return the command line, as the core sees a front end."""
        return Caller(replace(self.resources, cluster=cluster), self.progress, as_typed, self.options.view)

    def open(self, request: Request, cluster: str | None = None) -> Project:
        """Open the workspace, with leave to load the models that the request names."""
        self.project = Project.open(self.folder, self.caller(cluster).naming(*request.named_models))
        return self.project

    def rereadable(self, path: Path) -> Path:
        """Return the path itself, or for standard input or a pipe, which can be read only once, that of a copy."""
        is_stdin = str(path) == "-"
        if not (is_stdin or path.is_fifo()):
            return path
        copy = self.scratch / ("stdin" if is_stdin else f"pipe-{path.name}")
        with copy.open("wb") as target, sys.stdin.buffer if is_stdin else path.open("rb") as source:
            shutil.copyfileobj(source, target)
        self.copies.append(copy)
        return copy

    def asks(self, question: str) -> bool:
        """Ask a question to which the answer is yes, unless the user says no."""
        self.progress.say(f"{question} [Y/n]")
        return not sys.stdin.readline().strip().lower().startswith("n")

    def command(self, text: str, reads_same_file: bool = False) -> str:
        """Return a command to suggest, for the same workspace, with the options of this one that it needs too."""
        before, dashes, terms = f"despur {text}".rstrip().partition(" -- ")
        options = ["-w", str(self.options.workspace)] if self.options.workspace else []
        flags = (*_ALWAYS_KEPT, *_READING) if reads_same_file else _ALWAYS_KEPT
        for flag, value in given_options(flags, text.partition(" ")[0]):
            # Any other model is a choice for one command, and no permission.
            if flag != "--model" or must_be_named(value):
                options += [flag, value] if value else [flag]
        return f"{before} {shlex.join(options)}".rstrip() + dashes + terms

    def run(self, work: Callable[[], Answer | None]) -> None:
        """Do a command's work, print its answer or its error, and exit."""
        if self.options.threads:
            use_threads(self.options.threads)
        warnings.showwarning = self.progress.show_warning
        with self._cleanup:
            status, last_word = self._attempt(work)
        self.progress.finish(status, last_word)
        sys.exit(status)

    def _attempt(self, work: Callable[[], Answer | None]) -> tuple[int, Message]:
        """Return the exit status, with the error or the receipt."""
        answer = None
        try:
            with self.progress:
                answer = work()
                output = "" if answer is None else self._rendered(answer)
            sys.stdout.buffer.write(output.encode(sys.stdout.encoding, errors="replace"))
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return answer.status if answer else FAILURE, ""
        except KeyboardInterrupt:
            self.progress.say("Interrupted. Verdicts and finished work are saved.")
            return INTERRUPTED, ""
        except Exception as error:
            if os.environ.get("DESPUR_DEBUG"):
                raise
            message = _explained(error)
            self.progress.say(f"error: {worded(message, as_typed)}")
            return BAD_INPUT if isinstance(error, InputError) else FAILURE, message
        return (answer.status, answer.receipt) if answer else (0, "")

    def _rendered(self, answer: Answer) -> str:
        """Return all that goes to standard output."""
        if self.resources.meter.is_used:
            self._report_calls(answer)
        if self.options.as_json:
            stale = self.project.staleness() if self.project else []
            facts = {"stale": stale} | answer.facts if stale else answer.facts
            return json.dumps(facts, allow_nan=False) + "\n"
        parts = list(answer.view())
        if all(isinstance(part, str) for part in parts):
            return "".join(f"{printable(part)}\n" for part in parts)
        # Rich is slow to import, and the quickest commands do without it.
        from .views import render

        return render(parts)

    def _report_calls(self, answer: Answer) -> None:
        """Say how many texts went to a served model, and add that to the answer."""
        meter = self.resources.meter
        model = answer.facts.get("model")
        if isinstance(model, str):
            answer.facts["calls"] = meter.sent
        else:
            answer.facts["model"] = (model or {}) | {"calls": meter.sent}
        line = f"Sent {counted(meter.sent, 'text')} to the model."
        if meter.unlabelled:
            line += f" For {len(meter.unlabelled):,}, its answer named no label."
        self.progress.say(line)


def _explained(error: Exception) -> Message:
    """Return what went wrong, and what to do."""
    if isinstance(error, DespurError):
        return error.args
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        return (
            f"{error.strerror or error}{place}. What was saved before is intact; mend this and run the command again."
        )
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer ", Option("threads"), ", or a sample of the corpus."
    return f"{type(error).__name__}: {error}\nFor a traceback, run it again with DESPUR_DEBUG=1."
