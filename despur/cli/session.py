"""What every command has: a workspace, a place for progress, and one way to answer or to fail."""

import json
import os
import shlex
import shutil
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .progress import Reporter
from .wiring import Option, given_options
from .wording import as_typed, said

FAILED_CHECK, BAD_INPUT, FAILURE, INTERRUPTED = 1, 2, 3, 130
_ALWAYS_KEPT = ("--model", "--device", "--threads", "--budget")
_READING = (
    *("--text", "--label", "--labels", "--label-map", "--positive"),
    *("--header", "--delimiter", "--quote", "--encoding", "--sheet", "--skip-bad-lines"),
)


@dataclass
class Answer:
    facts: dict[str, Any]
    """For --json."""
    view: Callable[[], Iterable[Any]]
    """For people: strings, figures and Rich objects."""
    status: int = 0


@dataclass
class Session:
    HEADING = "For every command"
    workspace: Annotated[
        Path | None,
        Option(
            "--workspace",
            "-w",
            metavar="DIR",
            help="Where your work is kept. [default: $DESPUR_WORKSPACE, else ./despur-workspace]",
        ),
    ] = None
    as_json: Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")] = False
    device: Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")] = "auto"
    threads: Annotated[int | None, Option(min=1, metavar="N", help="[default: every core that it may use]")] = None
    view: Annotated[
        str | None, Option(metavar="LABEL", help="Narrow the candidates, a verdict or the figures to one label.")
    ] = None
    budget: Annotated[
        int | None, Option(min=1, metavar="N", help="The most texts to send to a served model. [default: 5,000]")
    ] = None
    transient: list[Path] = field(default_factory=list, init=False)
    opened: "core.opening.OpenAudit | None" = field(default=None, init=False)
    cleanup: ExitStack = field(default_factory=ExitStack, init=False)

    @property
    def folder(self) -> Path:
        return self.workspace or core.opening.default_workspace()

    @cached_property
    def progress(self) -> Reporter:
        return Reporter()

    @cached_property
    def allowed(self) -> "core.opening.Allowed":
        return core.opening.Allowed(self.device, processes=True, budget=self.budget)

    @cached_property
    def scratch(self) -> Path:
        return self.cleanup.enter_context(core.opening.scratch_folder())

    def caller(self, *named: str | None, cluster: str | None = None) -> "core.opening.Caller":
        allowed = replace(self.allowed, cluster=cluster).naming(*named)
        return core.opening.Caller(allowed, self.progress, as_typed, self.view)

    def open(self, *named: str | None, cluster: str | None = None) -> "core.opening.OpenAudit":
        self.opened = core.opening.open_audit(self.folder, self.caller(*named, cluster=cluster))
        return self.opened

    def open_for(self, models: Sequence[str] | None) -> "tuple[core.opening.OpenAudit, str | None]":
        """With the one model that is meant."""
        return self.open(*models or ()), meant(models)

    def files(self, paths: Sequence[Path] | None) -> list[Path]:
        """Standard input and pipes can be read only once, so they are copied."""
        return [self._copied(path) if str(path) == "-" or path.is_fifo() else path for path in paths or ()]

    def file(self, path: Path | None) -> Path | None:
        return path and self.files([path])[0]

    def agrees(self, notice: str, question: str) -> bool:
        """Without a terminal, the notice is given and the answer is yes."""
        self.progress.say(notice)
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return True
        self.progress.say(f"{question} [Y/n]")
        return not sys.stdin.readline().strip().lower().startswith("n")

    def command(self, text: str, reads_same_file: bool = False) -> str:
        """Return a command to suggest, for the same workspace, with the options of this one that it needs too."""
        before, dashes, terms = f"despur {text}".rstrip().partition(" -- ")
        options = ["-w", str(self.workspace)] if self.workspace else []
        names = (*_ALWAYS_KEPT, *_READING) if reads_same_file else _ALWAYS_KEPT
        for flag, value in given_options(names, text.partition(" ")[0]):
            # Any other model is a choice for one command, and no permission.
            if flag != "--model" or core.catalogue.must_be_named(value):
                options += [flag, value] if value else [flag]
        return f"{before} {shlex.join(options)}".rstrip() + dashes + terms

    def run(self, work: Callable[[], Answer | None]) -> None:
        if self.threads:
            core.opening.use_threads(self.threads)
        warnings.showwarning = self.progress.show_warning
        with self.cleanup:
            status = self._attempt(work)
        self.progress.finish(status)
        sys.exit(status)

    def _attempt(self, work: Callable[[], Answer | None]) -> int:
        answer = None
        try:
            with self.progress:
                answer = work()
                output = "" if answer is None else self._rendered(answer)
            sys.stdout.buffer.write(output.encode(sys.stdout.encoding, errors="replace"))
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return answer.status if answer else FAILURE
        except KeyboardInterrupt:
            self.progress.say("Interrupted. Verdicts and finished work are saved.")
            return INTERRUPTED
        except Exception as error:
            if os.environ.get("DESPUR_DEBUG"):
                raise
            self.progress.say(f"error: {_explained(error)}")
            return BAD_INPUT if isinstance(error, core.InputError) else FAILURE
        return answer.status if answer else 0

    def _rendered(self, answer: Answer) -> str:
        if "allowed" in vars(self) and (meter := self.allowed.meter).is_used:
            model = answer.facts.get("model")
            answer.facts |= (
                {"calls": meter.sent} if isinstance(model, str) else {"model": (model or {}) | {"calls": meter.sent}}
            )
            strays = f" For {len(meter.unlabelled):,}, its answer named no label." * bool(meter.unlabelled)
            self.progress.say(f"Sent {core.display.counted(meter.sent, 'text')} to the model.{strays}")
        if self.as_json:
            stale = core.opening.stale(self.opened) if self.opened else []
            return json.dumps(({"stale": stale} if stale else {}) | answer.facts, allow_nan=False) + "\n"
        parts = list(answer.view())
        if all(isinstance(part, str) for part in parts):
            return "".join(f"{core.display.printable(part)}\n" for part in parts)
        from .views import render

        return render(parts)

    def _copied(self, path: Path) -> Path:
        copy = self.scratch / ("stdin" if str(path) == "-" else f"pipe-{path.name}")
        with copy.open("wb") as target, sys.stdin.buffer if str(path) == "-" else path.open("rb") as source:
            shutil.copyfileobj(source, target)
        self.transient.append(copy)
        return copy


def meant(models: Sequence[str] | None) -> str | None:
    """Beside another name, that of a Python model only allows its import."""
    names = list(dict.fromkeys(models or ()))
    names = [name for name in names if not core.catalogue.must_be_named(name)] or names
    if len(names) > 1:
        raise core.InputError(
            f"This takes one model, and was given {core.display.listed(names)}. Leave all but one out."
        )
    return names[0] if names else None


def _explained(error: Exception) -> str:
    if isinstance(error, core.DespurError):
        return said(error)
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        return (
            f"{error.strerror or error}{place}. What was saved before is intact; mend this and run the command again."
        )
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer --threads, or a sample of the corpus."
    return f"{type(error).__name__}: {error}\nFor a traceback, run it again with DESPUR_DEBUG=1."
