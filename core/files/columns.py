"""Chooses the text and the label where a person would not hesitate."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from despur.core.display import shortened
from despur.core.errors import InputError, Option
from despur.core.files import limits

from .cells import is_number, label_key
from .leaves import may_nest
from .names import (
    INPUT_NAMES,
    LABEL_NAMES,
    PAIR_NAMES,
    TEXT_NAMES,
    is_id,
    is_model_output,
    is_prediction,
    is_truth,
    last_step,
    mentions,
    plain,
)
from .table import FileTable


class AmbiguousColumns(InputError):
    """More than one column could be the text or the label, or none."""


@dataclass(frozen=True)
class _Profile:
    name: str
    values: list[str]

    @cached_property
    def repeats(self) -> bool:
        distinct = len(set(map(label_key, self.values)))
        return distinct <= (0.75 * len(self.values) if len(self.values) < 40 else len(self.values) / 2)

    @cached_property
    def varies(self) -> bool:
        return len(set(map(label_key, self.values))) > 1

    @cached_property
    def wordiness(self) -> float:
        """Words in an average value. In a script without spaces, a character is about a word."""
        prose = [value[:400] for value in self.values if not is_number(value) and any(map(str.isalpha, value))]
        words = sum(max(len(value.split()), sum(character >= "\u0e00" for character in value) // 2) for value in prose)
        return words / max(len(self.values), 1)


def _profiles(table: FileTable, without: Sequence[str | None] = ()) -> list[_Profile]:
    most = 3_000 if len(table.columns) < 50 else 200
    names = [name for name in table.columns if name not in (*without, *table.opened) and not is_id(name)]
    profiles = [
        _Profile(name, [value.strip() for value in table.sample(name, most) if value.strip()]) for name in names
    ]
    return [profile for profile in profiles if profile.values or mentions(profile.name, TEXT_NAMES + LABEL_NAMES)]


def has_text(table: FileTable) -> bool:
    """Whether a plain column is named as a text, or holds sentences. One record's title is not yet a column of them."""
    profiles = [profile for profile in _profiles(table) if not may_nest(table, profile.name)]
    is_named = any(last_step(profile.name) in TEXT_NAMES[0] for profile in profiles)
    return is_named or (len(table) > 1 and any(profile.wordiness > 1.5 for profile in profiles))


def complete_path(table: FileTable, name: str, usual_ends: Collection[str]) -> str:
    """Return the column that a name stands for: itself, the obvious path into it, or the one path that ends so."""
    column = table.find(name)
    if column is not None and column not in table.opened:
        return column
    inner = [path for path in table.columns if path.casefold().startswith(f"{column or name}.".casefold())]
    usual = [path for path in inner if last_step(path) in usual_ends]
    ending = [path for path in table.columns if path.casefold().endswith(f".{name}".casefold())]
    if len(inner) > 1 and len(usual) != 1:
        raise which_column(table, inner, f"'{name}' holds several values in {table.name}. Choose one")
    matches = usual or inner or ending
    return matches[0] if len(matches) == 1 else name


def logged_text(table: FileTable, fields: Sequence[str], labels: Sequence[str | None]) -> tuple[str, ...]:
    """Return the columns that a log's model was given, by the corpus's names or by those of logs. It may find none."""
    names = INPUT_NAMES | set(map(last_step, fields))
    if set(table.columns) <= set(labels):
        return ()
    if all(map(table.find, fields)) or len(fields) > 1:
        columns = tuple(complete_path(table, field, names) for field in fields)
        return columns if all(map(table.find, columns)) else ()
    profiles = _profiles(table, labels)
    least = min(2.5, max((profile.wordiness for profile in profiles), default=0))
    inputs = [
        profile.name
        for profile in profiles
        if last_step(profile.name) in names
        and profile.wordiness >= least > 0
        and (last_step(profile.name) in map(last_step, fields) or not is_model_output(profile.name))
    ]
    if len({tuple(table.sample(name)) for name in inputs}) > 1:
        raise _ambiguous(table, "text")
    return tuple(inputs[:1])


def choose_text(table: FileTable, wanted: Sequence[str], labels: Sequence[str | None] = ()) -> tuple[str, ...]:
    """`labels` are columns that cannot be the text."""
    if len(wanted) > limits.FIELDS:
        raise InputError(Option("text"), f" can be given at most {limits.FIELDS} times.")
    if wanted:
        paths = [complete_path(table, name, INPUT_NAMES) for name in wanted]
        return tuple(dict.fromkeys(table.require(path, "text") for path in paths))
    if set(table.columns) <= set(labels):
        raise AmbiguousColumns(f"{table.name} has no column of text, only labels. Add the texts.")
    if len(table.columns) == 1:
        return (table.columns[0],)
    profiles = sorted(_profiles(table, labels), key=lambda profile: -profile.wordiness)
    by_name = {plain(profile.name): profile.name for profile in profiles}
    for first, second in PAIR_NAMES:
        if first in by_name and second in by_name:
            return by_name[first], by_name[second]
    named = [[profile for profile in profiles if plain(profile.name) in names] for names in TEXT_NAMES]
    wordy = [profile for profile in profiles if profile.wordiness > 0.5 and plain(profile.name) not in LABEL_NAMES[0]]
    for choice in (*named, wordy):
        rivals = [profile for profile in choice[1:] if profile.wordiness > max(2.5, choice[0].wordiness / 4)]
        if choice and not [rival for rival in rivals if not rival.repeats or choice[0].repeats]:
            return (choice[0].name,)
    raise _ambiguous(table, "text")


def choose_label(table: FileTable, wanted: str | None, text: Sequence[str], others: Sequence[str | None]) -> str | None:
    """None if the table has no column that could be one."""
    if wanted is not None:
        if (name := table.require(wanted, "label")) in text:
            raise InputError(
                f"'{name}' cannot be both the text and the label. Check ",
                Option("text"),
                " and ",
                Option("label"),
                ".",
            )
        return name
    profiles = _profiles(table, [*text, *others])
    repeating = [profile for profile in profiles if profile.repeats and profile.varies]
    # A row number without a name is an id all the same.
    unnumbered = [profile for profile in profiles if profile.repeats or not all(map(str.isdecimal, profile.values))]
    for named in (
        [profile for profile in profiles if plain(profile.name) in LABEL_NAMES[0]],
        [profile for profile in repeating if mentions(profile.name, ({"label"},))],
        [profile for profile in repeating if mentions(profile.name, LABEL_NAMES)],
        repeating,
        unnumbered if len(table) > 10 else profiles,
    ):
        choice = [profile for profile in named if not is_prediction(profile.name)] or named
        if len(choice) > 1:
            raise _ambiguous(table, "label")
        if choice:
            return choice[0].name
    return None


def require_one_truth(table: FileTable, label: str) -> None:
    """Beside a `true_label` with other values on some rows, a plain `label` may well be what a model said."""
    labels = list(map(label_key, table.sample(label)))
    for name in (name for name in table.columns if is_truth(name) and not is_truth(label)):
        pairs = [pair for pair in zip(map(label_key, table.sample(name)), labels, strict=True) if all(pair)]
        if {truth for truth, _ in pairs} <= set(labels) and any(truth != other for truth, other in pairs):
            raise _ambiguous(table, "label", [label, name])


def column_samples(table: FileTable, count: int = 3) -> dict[str, list[str]]:
    distinct = {name: dict.fromkeys(filter(str.strip, table.sample(name, 300))) for name in table.columns}
    return {
        name: [" ".join(value[:200].split()) for value in list(values)[:count]] for name, values in distinct.items()
    }


def which_column(table: FileTable, names: Sequence[str], *question: str | Option) -> AmbiguousColumns:
    """Return an error that asks the question, and shows some values of each of the columns."""
    samples = column_samples(table)
    width = min(max(map(len, names), default=0), 40)
    lines = [
        f"  {table.columns.index(name) + 1:>2}  {shortened(name, width):<{width}}  "
        f"{shortened(' | '.join(shortened(value, 30) for value in samples[name]), 72 - width)}"
        for name in names[:40]
    ]
    return AmbiguousColumns(*question, "\n".join([" with its name or number:", *lines]))


def _ambiguous(table: FileTable, what: str, names: Sequence[str] = ()) -> AmbiguousColumns:
    names = names or [name for name in table.columns if name not in table.opened]
    return which_column(table, names, f"Which column of {table.name} is the {what}? Add ", Option(what))
