"""Tables in which the label is not simply a column: those of labelling tools, chat logs and Hugging Face datasets.

Each convention rewrites the table, and returns whether it applies. It leaves a table alone whose label the user has
named as another column.
"""

import json
import re
from collections.abc import Sequence

from despur.core.display import counted, listed
from despur.core.errors import InputError, Option

from .cells import as_number, is_number, label_key
from .chat import ASSISTANT, USER
from .leaves import ChatTurn, cells_of, items_of, may_nest, turns_of
from .names import LABEL_NAMES, to_snake_case
from .options import ReadOptions
from .original import RecordCell
from .paths import follow, put_texts
from .table import FileTable, cell_text
from .votes import majority

_TOTAL = re.compile(r"(grand )?(total|sum|average|mean)s?:?", re.IGNORECASE)
# The columns that can label a chat. `kto_tag` says whether its answer is desirable.
_CHAT_LABEL_NAMES = {*LABEL_NAMES[0], "kto_tag"}
_PRODIGY_ANSWERS = {"accept", "reject", "ignore", ""}
# A row has each of spaCy's categories whose score reaches this.
_CATEGORY_THRESHOLD = 0.5


def apply_conventions(table: FileTable, options: ReadOptions) -> bool:
    """Rewrite a table by the first convention that fits it, and return whether one does."""
    if options.conventions is False:
        return False
    _find_class_names(table)
    if table.is_keyed_by_label:
        return True
    return any(apply(table, options) for apply in (_label_studio, _prodigy, _spacy_categories, _chat))


def read_nested_text(table: FileTable, columns: Sequence[str]) -> bool:
    """Replace each text column of messages or typed parts by the words in them. Return whether there was one."""
    nested = {name: cells_of(table, name) for name in columns if name not in table.sources and may_nest(table, name)}
    with_messages = {name: cells for name, cells in nested.items() if any(map(_is_one_nested_text, cells))}
    for name, cells in with_messages.items():
        put_texts(table, name, cells, [[cell] for cell in cells])
    return bool(with_messages)


def drop_total(table: FileTable) -> bool:
    """Drop the last row if it has only a word such as Total, sums and empty cells. Return whether it did."""
    last_row = [cell_text(column[-1].as_py()).strip() for column in table.arrow.columns]
    filled = [cell for cell in last_row if cell]
    if len(table) < 2 or not 0 < len(filled) < len(last_row):
        return False
    word, *sums = filled
    if not (_TOTAL.fullmatch(word) and all(map(is_number, sums))):
        return False
    table.arrow = table.arrow.slice(0, len(table) - 1)
    table.notes.append(f"Passed over the last row, '{word}'.")
    return True


def _is_one_nested_text(cell: RecordCell) -> bool:
    return isinstance(cell.value, list | dict) and bool(cell.value) and items_of(cell) == [()]


def _find_class_names(table: FileTable) -> None:
    """Set the table's `class_names` from the metadata that a Hugging Face dataset has, if it has that."""
    try:
        features = json.loads((table.metadata or {})[b"huggingface"])["info"]["features"]
        names = {name: tuple(map(str, feature["names"])) for name, feature in features.items() if "names" in feature}
    except (KeyError, ValueError, TypeError, AttributeError):
        return
    table.class_names = {column: classes for column, classes in names.items() if column in table.columns}


def _label_studio(table: FileTable, options: ReadOptions) -> bool:
    """Read Label Studio's export. Each task's label is its annotators' commonest choice, and a tie is no label."""
    column = table.find("annotations") or table.find("completions")
    data_columns = [name for name in table.columns if name.startswith("data.")]
    if not (column and data_columns):
        return False
    tasks = cells_of(table, column)
    # A control is one question of the labelling interface.
    all_controls = dict.fromkeys(str(name.value) for task in tasks for name in follow(task, ["result", "from_name"]))
    choices = {name: [follow(task, ["result", name, "value", "choices"]) for task in tasks] for name in all_controls}
    controls = [name for name in all_controls if any(choices[name])]
    if options.label not in (None, column, *controls):
        return False
    if not controls:
        raise InputError(f"{table.name} is from Label Studio, but no annotation in it is a choice of label.")
    if len(controls) > 1 and options.label not in controls:
        problem = f"{table.name} has several choices from Label Studio. Give "
        raise InputError(problem, Option("label"), f" one of: {listed(controls)}.")

    control = options.label if options.label in controls else controls[0]
    labels = []
    for task_choices in choices[control]:
        votes = [cell_text(sorted(choice.value)) for choice in task_choices if choice.value]
        labels.append(majority(votes))
    table.label = options.label or "label"
    table.put(table.label, labels, instead_of=[column])
    table.text = tuple(name for name in data_columns if len(data_columns) == 1 or name == "data.text")
    table.form += ", from Label Studio"
    return True


def _prodigy(table: FileTable, options: ReadOptions) -> bool:
    """Read Prodigy's export, in which `label` is only the question that was put, and `answer` says whether it holds."""
    column = table.find(options.label) if options.label else None
    if column is None:
        column = "accept" if "accept" in table.columns else "label"
    if "answer" not in table.columns or column not in table.columns or column not in ("label", "accept", "answer"):
        return False
    answers = table.strings("answer").to_pylist()
    if not (set(answers) <= _PRODIGY_ANSWERS and "accept" in answers):
        return False
    proposals = table.strings(column).to_pylist()
    label_if_rejected = _labels_if_rejected(table, column, sorted(set(proposals) - {""}))

    labels = []
    for proposal, answer in zip(proposals, answers, strict=True):
        if answer == "accept":
            labels.append(proposal)
        elif answer == "reject":
            labels.append(label_if_rejected.get(proposal, ""))
        else:
            labels.append("")
    table.put(column, labels, instead_of=["answer"])
    table.label = column
    table.form += ", from Prodigy"
    rejected = answers.count("reject")
    if rejected and column != "answer":
        outcome = "took the other label" if label_if_rejected else "have no label"
        table.notes.append(f"{counted(rejected, 'rejected row')} {outcome}.")
    return True


def _labels_if_rejected(table: FileTable, column: str, names: list[str]) -> dict[str, str]:
    """Return the label of a row that was rejected in Prodigy, by the value in its column, where that is certain."""
    if column == "answer":
        return {"reject": "reject"}
    if column == "label" and len(names) == 1:
        problem = f"{table.name} is from Prodigy, and only asks whether a row is {names[0]}. Add "
        raise InputError(problem, Option("label", "answer"), ".")
    if column == "label" and len(names) == 2:
        return {names[0]: names[1], names[1]: names[0]}
    return {}


def _spacy_categories(table: FileTable, options: ReadOptions) -> bool:
    """Read spaCy's `cats`, which has a score for each label."""
    columns = [name for name in table.columns if name.startswith("cats.")]
    if len(columns) < 2 or options.label not in (None, "cats"):
        return False
    names = [column.removeprefix("cats.") for column in columns]
    labels = []
    for scores in zip(*(table.strings(column).to_pylist() for column in columns), strict=True):
        labels.append([name for name, score in zip(names, scores, strict=True) if _has_category(score)])
    table.put("cats", labels, instead_of=columns)
    table.label = "cats"
    return True


def _has_category(score: str) -> bool:
    return score == "true" or (is_number(score) and as_number(score) >= _CATEGORY_THRESHOLD)


def _chat(table: FileTable, options: ReadOptions) -> bool:
    """Read chat messages, or a prompt and its completion.

    The text is one side's last turn: the assistant's where a true or false judges it, and else the user's. Without a
    column of labels, the assistant's reply is the label.
    """
    label = _chat_label_column(table, options)
    is_judged = label is not None and set(map(label_key, table.sample(label))) <= {"true", "false", ""}
    completion = table.find("completion")
    if is_judged and completion and table.find("prompt") and not options.text and not table.find("text"):
        table.text = (completion,)

    column = table.find("messages") or table.find("conversations")
    if column is None or table.find("text") or options.text not in ((), (column,), ("text",), (USER,), (ASSISTANT,)):
        return bool(table.text)
    chats = cells_of(table, column)
    if not any(turn.role == USER for chat in chats for turn in turns_of(chat)):
        return False

    wanted = options.text[0] if options.text else ""
    if wanted in (USER, ASSISTANT):
        role = wanted
    else:
        role = ASSISTANT if is_judged and turns_of(chats[0])[-1].role == ASSISTANT else USER
    name = ASSISTANT if role == ASSISTANT else wanted or "text"
    put_texts(table, name, chats, [follow(chat, [role]) for chat in chats], instead_of=[column])
    table.text = (name,)
    table.form += ", chat messages"
    if label:
        other = USER if role == ASSISTANT else ASSISTANT
        table.notes.append((f"The text is the {role}'s last turn. For the {other}'s, add ", Option("text", other), "."))
    else:
        table.put("label", [_reply(turns_of(chat), role) for chat in chats])
    return True


def _chat_label_column(table: FileTable, options: ReadOptions) -> str | None:
    if options.label:
        return table.find(options.label)
    return next((name for name in table.columns if to_snake_case(name) in _CHAT_LABEL_NAMES), None)


def _reply(turns: list[ChatTurn], role: str) -> str:
    """Return what the assistant says first, from the role's last turn on."""
    last_turn = max((index for index, turn in enumerate(turns) if turn.role == role), default=len(turns))
    return next((turn.text for turn in turns[last_turn:] if turn.role == ASSISTANT), "")
