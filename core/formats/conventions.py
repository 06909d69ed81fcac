"""Tables in which the label is not simply a column: those of labelling tools, chat logs and Hugging Face datasets.

Each convention returns whether it applies. It leaves a table alone whose label the user has named as another column.
"""

import json
from collections import Counter
from typing import Any

from ..display import counted, listed
from ..errors import InputError, Option
from .cells import is_number
from .json_documents import BY_LABEL
from .names import LABEL_NAMES, plain
from .options import ReadOptions
from .table import Table, cell_text

_ANSWERS = {"accept", "reject", "ignore", ""}
_USER, _ASSISTANT = ("user", "human"), ("assistant", "gpt", "model", "bot")


def apply_conventions(table: Table, options: ReadOptions) -> bool:
    if options.conventions is False:
        return False
    _find_class_names(table)
    return BY_LABEL in table.form or any(own(table, options) for own in (_label_studio, _prodigy, _categories, _chat))


def turns_of(cell: Any) -> list[tuple[str, str, str]] | None:
    """Of a list of messages: each one's role, the key of its text, and the text."""
    if not (isinstance(cell, list) and cell and all(isinstance(own, dict) for own in cell)):
        return None
    key = "content" if "content" in cell[0] else "value"
    turns = [(str(own.get("role") or own.get("from") or "").lower(), key, cell_text(own.get(key))) for own in cell]
    return turns if any(role for role, _, _ in turns) else None


def nested_cells(table: Table, name: str) -> list[Any]:
    """A column whose lists differ in type was kept as JSON text."""
    cells = table.arrow[name].to_pylist()
    return [_decoded(cell) if isinstance(cell, str) else cell for cell in cells]


def _decoded(cell: str) -> Any:
    """A list of one was written as its item."""
    try:
        value = json.loads(cell)
    except ValueError:
        return None
    return [value] if isinstance(value, dict) else value


def _find_class_names(table: Table) -> None:
    try:
        features = json.loads((table.metadata or {})[b"huggingface"])["info"]["features"]
        names = {name: tuple(map(str, own["names"])) for name, own in features.items() if "names" in own}
    except (KeyError, ValueError, TypeError, AttributeError):
        return
    table.class_names = {name: own for name, own in names.items() if name in table.columns}


def _label_studio(table: Table, options: ReadOptions) -> bool:
    column = table.find("annotations") or table.find("completions")
    data = [name for name in table.columns if name.startswith("data.")]
    if not (column and data) or options.label not in (
        None,
        column,
        *(controls := _choices(nested_cells(table, column))),
    ):
        return False
    if not controls:
        raise InputError(f"{table.name} is from Label Studio, but no annotation in it is a choice of label.")
    if len(controls) > 1 and options.label not in controls:
        raise InputError(
            f"{table.name} has several choices from Label Studio. Give ",
            Option("label"),
            f" one of: {listed(controls)}.",
        )
    control = options.label if options.label in controls else next(iter(controls))
    table.label = options.label or "label"
    table.put(table.label, controls[control], instead_of=[column])
    table.text = tuple(name for name in data if len(data) == 1 or name == "data.text")
    table.form += ", from Label Studio"
    return True


def _choices(tasks: list[Any]) -> dict[str, list[str]]:
    """By control, each task's commonest choice. A tie is no label."""
    votes: dict[str, dict[int, Counter[str]]] = {}
    for row, annotations in enumerate(tasks):
        done = (own for own in annotations or () if isinstance(own, dict) and not own.get("was_cancelled"))
        for result in (result for own in done for result in own.get("result") or ()):
            if chosen := (result.get("value") or {}).get("choices"):
                votes.setdefault(str(result.get("from_name")), {}).setdefault(row, Counter())[
                    cell_text(sorted(chosen))
                ] += 1
    return {name: [_winner(own.get(row, Counter())) for row in range(len(tasks))] for name, own in votes.items()}


def _winner(votes: Counter[str]) -> str:
    best = votes.most_common(2)
    return best[0][0] if len(best) == 1 or (best and best[0][1] > best[1][1]) else ""


def _prodigy(table: Table, options: ReadOptions) -> bool:
    """`label` is only the question that was put, and `answer` says whether it holds."""
    column = (options.label and table.find(options.label)) or ("accept" if "accept" in table.columns else "label")
    if "answer" not in table.columns or column not in {"label", "accept", "answer"}.intersection(table.columns):
        return False
    answers, asked = table.strings("answer").to_pylist(), table.strings(column).to_pylist()
    if not (set(answers) <= _ANSWERS and "accept" in answers):
        return False
    names = sorted(set(asked) - {""})
    if column == "label" and len(names) == 1:
        raise InputError(
            f"{table.name} is from Prodigy, and only asks whether a row is {names[0]}. Add ",
            Option("label", "answer"),
            ".",
        )
    opposite = (
        {"reject": "reject"}
        if column == "answer"
        else dict(zip(names, names[::-1], strict=True))
        if (column, len(names)) == ("label", 2)
        else {}
    )
    labels = [
        own if answer == "accept" else opposite.get(own, "") if answer == "reject" else ""
        for own, answer in zip(asked, answers, strict=True)
    ]
    table.put(column, labels, instead_of=["answer"])
    table.label, table.form = column, f"{table.form}, from Prodigy"
    if column != "answer" and (rejected := answers.count("reject")):
        table.notes.append(
            f"{counted(rejected, 'rejected row')} {'took the other label' if opposite else 'have no label'}."
        )
    return True


def _categories(table: Table, options: ReadOptions) -> bool:
    """spaCy's `cats`: a score for each label."""
    columns = [name for name in table.columns if name.startswith("cats.")]
    if len(columns) < 2 or options.label not in (None, "cats"):
        return False
    cells = zip(*(table.strings(name).to_pylist() for name in columns), strict=True)
    chosen = ([name[5:] for name, cell in zip(columns, own, strict=True) if _holds(cell)] for own in cells)
    table.put("cats", chosen, instead_of=columns)
    table.label = "cats"
    return True


def _holds(cell: str) -> bool:
    return cell == "true" or (is_number(cell) and float(cell) >= 0.5)


def _chat(table: Table, options: ReadOptions) -> bool:
    """The user's last turn is the text. The answer to it is the label, unless a column has that."""
    column = table.find("messages") or table.find("conversations")
    if column is None or options.text not in ((), (column,), ("text",)) or table.find("text"):
        return False
    chats = [turns_of(cell) or [] for cell in nested_cells(table, column)]
    asked = [max((at for at, own in enumerate(turns) if own[0] in _USER), default=None) for turns in chats]
    if all(at is None for at in asked):
        return False
    name = options.text[0] if options.text else "text"
    table.put(
        name, ["" if at is None else turns[at][2] for turns, at in zip(chats, asked, strict=True)], instead_of=[column]
    )
    table.paths[name] = lambda row: (table.file_names[column], int(asked[row] or 0), chats[row][0][1])
    table.text, table.form = (name,), f"{table.form}, chat messages"
    if not (options.label and table.find(options.label)) and not any(
        plain(own) in LABEL_NAMES[0] for own in table.columns
    ):
        answers = (
            [own[2] for own in turns[at or 0 :] if own[0] in _ASSISTANT][:1]
            for turns, at in zip(chats, asked, strict=True)
        )
        table.put("label", answers)
        table.label = "label"
    return True
