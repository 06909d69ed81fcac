"""Chooses the text and the label where a person would not hesitate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..display import shortened
from ..errors import InputError, Option
from . import limits
from .cells import is_number, label_key
from .names import LABEL_NAMES, PAIR_NAMES, TEXT_NAMES, is_id, mentions, plain
from .table import Table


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


def _profiles(table: Table, without: Sequence[str | None] = ()) -> list[_Profile]:
    most = 3_000 if len(table.columns) < 50 else 200
    names = [name for name in table.columns if name not in without and not is_id(name)]
    profiles = [
        _Profile(name, [value.strip() for value in table.sample(name, most) if value.strip()]) for name in names
    ]
    return [profile for profile in profiles if profile.values or mentions(profile.name, TEXT_NAMES + LABEL_NAMES)]


def choose_text(table: Table, wanted: Sequence[str], label: str | None = None) -> tuple[str, ...]:
    if len(wanted) > limits.FIELDS:
        raise InputError(Option("text"), f" can be given at most {limits.FIELDS} times.")
    if wanted:
        return tuple(dict.fromkeys(table.require(name, "text") for name in wanted))
    if len(table.columns) == 1:
        return (table.columns[0],)
    profiles = sorted(_profiles(table, [label]), key=lambda profile: -profile.wordiness)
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


def choose_label(table: Table, wanted: str | None, text: Sequence[str], others: Sequence[str | None]) -> str | None:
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
    for choice in (
        [profile for profile in profiles if plain(profile.name) in LABEL_NAMES[0]],
        [profile for profile in repeating if mentions(profile.name, ({"label"},))],
        [profile for profile in repeating if mentions(profile.name, LABEL_NAMES)],
        repeating,
        unnumbered if len(table) > 10 else profiles,
    ):
        if len(choice) > 1:
            raise _ambiguous(table, "label")
        if choice:
            return choice[0].name
    return None


def column_samples(table: Table, count: int = 3) -> dict[str, list[str]]:
    distinct = {name: dict.fromkeys(filter(str.strip, table.sample(name, 300))) for name in table.columns}
    return {
        name: [" ".join(value[:200].split()) for value in list(values)[:count]] for name, values in distinct.items()
    }


def _ambiguous(table: Table, what: str) -> AmbiguousColumns:
    samples = list(column_samples(table).items())[:40]
    width = min(max(len(name) for name, _ in samples), 30)
    lines = [
        f"  {number:>2}  {shortened(name, width):<{width}}  "
        f"{shortened(' | '.join(shortened(value, 30) for value in values), 72 - width)}"
        for number, (name, values) in enumerate(samples, 1)
    ]
    question = f"Which column of {table.name} is the {what}? Add "
    return AmbiguousColumns(question, Option(what), "\n".join([" with its name or number:", *lines]))
