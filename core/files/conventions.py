"""Tables in which the label is not simply a column: those of labelling tools, chat logs and Hugging Face datasets.

Each convention returns whether it applies. It leaves a table alone whose label the user has named as another column.
"""

import json
import re
from collections.abc import Sequence

from despur.core.display import counted, listed
from despur.core.errors import InputError, Option

from .cells import is_number, label_key
from .chat import ASSISTANT, USER
from .json_documents import BY_LABEL
from .leaves import ChatTurn, cells_of, items_of, may_nest, turns_of
from .names import LABEL_NAMES, plain
from .options import ReadOptions
from .original import RecordCell
from .paths import follow, put_texts
from .table import FileTable, cell_text
from .votes import majority

_TOTAL = re.compile(r"(grand )?(total|sum|average|mean)s?:?", re.IGNORECASE)
_VERDICTS = {*LABEL_NAMES[0], "kto_tag"}
_ANSWERS = {"accept", "reject", "ignore", ""}


def apply_conventions(table: FileTable, options: ReadOptions) -> bool:
    if options.conventions is False:
        return False
    _find_class_names(table)
    return BY_LABEL in table.form or any(own(table, options) for own in (_label_studio, _prodigy, _categories, _chat))


def _find_class_names(table: FileTable) -> None:
    try:
        features = json.loads((table.metadata or {})[b"huggingface"])["info"]["features"]
        names = {name: tuple(map(str, own["names"])) for name, own in features.items() if "names" in own}
    except (KeyError, ValueError, TypeError, AttributeError):
        return
    table.class_names = {name: own for name, own in names.items() if name in table.columns}


def _label_studio(table: FileTable, options: ReadOptions) -> bool:
    """Each task's label is its annotators' commonest choice. A tie is no label."""
    column = table.find("annotations") or table.find("completions")
    data = [name for name in table.columns if name.startswith("data.")]
    if not (column and data):
        return False
    tasks = cells_of(table, column)
    names = dict.fromkeys(str(name.value) for task in tasks for name in follow(task, ["result", "from_name"]))
    votes = {name: [follow(task, ["result", name, "value", "choices"]) for task in tasks] for name in names}
    controls = [name for name in names if any(votes[name])]
    if options.label not in (None, column, *controls):
        return False
    if not controls:
        raise InputError(f"{table.name} is from Label Studio, but no annotation in it is a choice of label.")
    if len(controls) > 1 and options.label not in controls:
        raise InputError(
            f"{table.name} has several choices from Label Studio. Give ",
            Option("label"),
            f" one of: {listed(controls)}.",
        )
    chosen = votes[options.label if options.label in controls else controls[0]]
    labels = [majority([cell_text(sorted(vote.value)) for vote in task if vote.value]) for task in chosen]
    table.label = options.label or "label"
    table.put(table.label, labels, instead_of=[column])
    table.text = tuple(name for name in data if len(data) == 1 or name == "data.text")
    table.form += ", from Label Studio"
    return True


def _prodigy(table: FileTable, options: ReadOptions) -> bool:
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


def _categories(table: FileTable, options: ReadOptions) -> bool:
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


def _chat(table: FileTable, options: ReadOptions) -> bool:
    """The text is one side's last turn: the assistant's where a true or false judges it, and else the user's.
    Without a column of labels, the assistant's reply is the label.
    """
    labels = [options.label] if options.label else [name for name in table.columns if plain(name) in _VERDICTS]
    label = next(filter(None, map(table.find, labels)), None)
    is_judged = bool(label) and set(map(label_key, table.sample(str(label)))) <= {"true", "false", ""}
    if is_judged and not options.text and not table.find("text") and table.find("prompt") and table.find("completion"):
        table.text = (str(table.find("completion")),)
    column, wanted = table.find("messages") or table.find("conversations"), next(iter(options.text), "")
    if column is None or options.text not in ((), (column,), ("text",), (USER,), (ASSISTANT,)) or table.find("text"):
        return bool(table.text)
    chats = cells_of(table, column)
    if not any(turn.role == USER for chat in chats for turn in turns_of(chat)):
        return False
    is_answer = wanted == ASSISTANT or (wanted != USER and is_judged and turns_of(chats[0])[-1].role == ASSISTANT)
    role, other = (ASSISTANT, USER) if is_answer else (USER, ASSISTANT)
    name = role if is_answer else wanted or "text"
    put_texts(table, name, chats, [follow(chat, [role]) for chat in chats], [column])
    table.text, table.form = (name,), f"{table.form}, chat messages"
    if label:
        table.notes.append((f"The text is the {role}'s last turn. For the {other}'s, add ", Option("text", other), "."))
    else:
        table.put("label", [_reply(turns_of(chat), role) for chat in chats])
    return True


def _reply(turns: list[ChatTurn], role: str) -> str:
    """Return what the assistant says first, from the role's last turn on."""
    last = max((at for at, turn in enumerate(turns) if turn.role == role), default=len(turns))
    return next((turn.text for turn in turns[last:] if turn.role == ASSISTANT), "")


def read_nested_text(table: FileTable, columns: Sequence[str]) -> bool:
    """A text column of messages or typed parts is the words in them."""
    nested = {name: cells_of(table, name) for name in columns if name not in table.sources and may_nest(table, name)}
    nested = {name: cells for name, cells in nested.items() if any(map(_has_messages, cells))}
    for name, cells in nested.items():
        put_texts(table, name, cells, [[cell] for cell in cells])
    return bool(nested)


def _has_messages(cell: RecordCell) -> bool:
    return isinstance(cell.value, list | dict) and bool(cell.value) and items_of(cell) == [()]


def drop_total(table: FileTable) -> bool:
    """A spreadsheet's last row, which has the word Total, sums, and cells that are empty."""
    cells = [cell_text(column[-1].as_py()).strip() for column in table.arrow.columns]
    word, *sums = list(filter(None, cells)) or [""]
    if is_total := len(table) > 1 and "" in cells and bool(_TOTAL.fullmatch(word)) and all(map(is_number, sums)):
        table.arrow = table.arrow.slice(0, len(table) - 1)
        table.notes.append(f"Passed over the last row, '{word}'.")
    return is_total
