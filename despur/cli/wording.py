"""What the core's messages point to, as flags and commands."""

import shlex

from despur import core


def as_typed(pointer: "core.errors.Option | core.errors.Command") -> str:
    if isinstance(pointer, core.errors.Option):
        flag = f"--{pointer.name.replace('_', '-')}"
        return flag if pointer.value is None else f"{flag} {shlex.quote(pointer.value)}"
    argument = as_typed(pointer.argument) if isinstance(pointer.argument, core.errors.Option) else pointer.argument
    return f"run: despur {pointer.name} {argument or ''}".rstrip()


def said(problem: BaseException | str) -> str:
    is_ours = isinstance(problem, core.DespurError | core.errors.DespurWarning)
    return core.errors.worded(problem.args, as_typed) if is_ours and not isinstance(problem, str) else str(problem)
