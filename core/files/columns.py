"""Chooses the text and the label column where a person would not hesitate, and otherwise asks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from despur.core.display import shortened
from despur.core.errors import InputError, Option
from despur.core.files import limits

from .cells import is_number, label_key
from .leaves import may_nest
from .names import (
    ALL_LABEL_NAMES,
    ALL_TEXT_NAMES,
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
    to_snake_case,
)
from .table import SMALL_SAMPLE, FileTable

# A column whose cells have more words than this on average can be chosen as the text, whatever its name.
_LEAST_WORDS_OF_TEXT = 0.5
# With more than this, it shows that the rows have a text, so that none is looked for inside their lists.
_LEAST_WORDS_OF_PHRASES = 1.5
# With more than this, it holds sentences, and rivals a wordier column.
_LEAST_WORDS_OF_SENTENCES = 2.5
# It does so only if it also has this share of that column's words.
_RIVAL_SHARE = 0.25
# Words are counted in this many characters of a cell.
_COUNTED_CHARACTERS = 400
# From Thai on, many of Unicode's scripts are written without spaces.
_FIRST_UNSPACED_CHARACTER = "\u0e00"

# A column repeats its values if at most this share of them are distinct. A few values get more room.
_MOST_DISTINCT_SHARE = 0.5
_MOST_DISTINCT_SHARE_OF_FEW = 0.75
_FEW_VALUES = 40
# In a table of no more rows than this, distinct numbers may be labels, and not row numbers.
_FEW_ROWS = 10

# The cells of each column that are profiled. A table with many columns gets a smaller sample.
_PROFILED_CELLS = 3_000
_PROFILED_CELLS_IF_WIDE = 200
_WIDE_TABLE = 50


class AmbiguousColumns(InputError):
    """More than one column could be the text or the label, or none.

    The first part of its message is the cause, and the rest says how to name the column.
    """


@dataclass(frozen=True)
class _Profile:
    """A sample of a column's filled cells."""

    name: str
    values: list[str]

    @cached_property
    def distinct_count(self) -> int:
        """The number of distinct values, however they are spelled."""
        return len(set(map(label_key, self.values)))

    @property
    def repeats(self) -> bool:
        """Whether the values recur, as labels do."""
        share = _MOST_DISTINCT_SHARE_OF_FEW if len(self.values) < _FEW_VALUES else _MOST_DISTINCT_SHARE
        return self.distinct_count <= share * len(self.values)

    @cached_property
    def mean_words(self) -> float:
        """The words in an average value. A number has none."""
        texts = [value for value in self.values if not is_number(value) and any(map(str.isalpha, value))]
        return sum(_count_words(text[:_COUNTED_CHARACTERS]) for text in texts) / max(len(self.values), 1)


def has_text(table: FileTable) -> bool:
    """Return whether a plain column is named as the text, or holds phrases. One record's title does not count."""
    profiles = [profile for profile in _profiles(table) if not may_nest(table, profile.name)]
    if any(last_step(profile.name) in TEXT_NAMES[0] for profile in profiles):
        return True
    return len(table) > 1 and any(profile.mean_words > _LEAST_WORDS_OF_PHRASES for profile in profiles)


def complete_path(table: FileTable, name: str, usual_ends: Collection[str]) -> str:
    """Return the column that a name stands for: itself, the obvious path into it, or the one path that ends so."""
    column = table.find(name)
    if column is not None and column not in table.opened:
        return column
    inner_paths = [path for path in table.columns if path.casefold().startswith(f"{column or name}.".casefold())]
    usual_paths = [path for path in inner_paths if last_step(path) in usual_ends]
    if len(inner_paths) > 1 and len(usual_paths) != 1:
        raise which_column(table, inner_paths, f"'{name}' holds several values in {table.name}. Choose one")
    paths_to_name = [path for path in table.columns if path.casefold().endswith(f".{name}".casefold())]
    matches = usual_paths or inner_paths or paths_to_name
    return matches[0] if len(matches) == 1 else name


def logged_text(table: FileTable, fields: Sequence[str], labels: Sequence[str | None]) -> tuple[str, ...]:
    """Return the columns that a log's model was given, by the corpus's names or by those of logs. It may find none.

    `fields` are the corpus's text columns, and `labels` are columns that cannot be the text.
    """
    if set(table.columns) <= set(labels):
        return ()
    field_names = set(map(last_step, fields))
    input_names = INPUT_NAMES | field_names
    if all(map(table.find, fields)) or len(fields) > 1:
        columns = tuple(complete_path(table, field, input_names) for field in fields)
        return columns if all(map(table.find, columns)) else ()

    profiles = _profiles(table, without=labels)
    most_words = max((profile.mean_words for profile in profiles), default=0)
    least_words = min(_LEAST_WORDS_OF_SENTENCES, most_words)
    inputs = []
    for profile in profiles:
        step = last_step(profile.name)
        is_named_as_input = step in field_names or (step in INPUT_NAMES and not is_model_output(profile.name))
        if is_named_as_input and profile.mean_words >= least_words > 0:
            inputs.append(profile.name)
    # Several columns leave no doubt if they hold the same texts.
    if len({tuple(table.sample(name)) for name in inputs}) > 1:
        raise _ambiguous(table, "text")
    return tuple(inputs[:1])


def choose_text(table: FileTable, wanted: Sequence[str], labels: Sequence[str | None] = ()) -> tuple[str, ...]:
    """Return the text columns: those that are `wanted`, or else the obvious ones. `labels` cannot be the text."""
    if len(wanted) > limits.FIELDS:
        raise InputError(Option("text"), f" can be given at most {limits.FIELDS} times.")
    if wanted:
        paths = [complete_path(table, name, INPUT_NAMES) for name in wanted]
        return tuple(dict.fromkeys(table.require(path, "text") for path in paths))
    if set(table.columns) <= set(labels):
        raise AmbiguousColumns(f"{table.name} has no column of text, only labels. Add the texts.")
    if len(table.columns) == 1:
        return (table.columns[0],)

    profiles = sorted(_profiles(table, without=labels), key=lambda profile: -profile.mean_words)
    by_name = {to_snake_case(profile.name): profile.name for profile in profiles}
    for first, second in PAIR_NAMES:
        if first in by_name and second in by_name:
            return by_name[first], by_name[second]
    # The tiers of candidates, the strongest first.
    tiers = [[profile for profile in profiles if to_snake_case(profile.name) in names] for names in TEXT_NAMES]
    wordy = [profile for profile in profiles if profile.mean_words > _LEAST_WORDS_OF_TEXT]
    tiers.append([profile for profile in wordy if to_snake_case(profile.name) not in LABEL_NAMES[0]])
    for candidates in tiers:
        if candidates and not any(_rivals(other, candidates[0]) for other in candidates[1:]):
            return (candidates[0].name,)
    raise _ambiguous(table, "text")


def choose_label(table: FileTable, wanted: str | None, text: Sequence[str], others: Sequence[str | None]) -> str | None:
    """Return the label column: the `wanted` one, or else the obvious one. None if no column could be it.

    `text` and `others` are columns that have another role.
    """
    if wanted is not None:
        name = table.require(wanted, "label")
        if name in text:
            problem = f"'{name}' cannot be both the text and the label. Check "
            raise InputError(problem, Option("text"), " and ", Option("label"), ".")
        return name

    profiles = _profiles(table, without=[*text, *others])
    categorical = [profile for profile in profiles if profile.repeats and profile.distinct_count > 1]
    # A row number without a name is an id all the same.
    unnumbered = [profile for profile in profiles if profile.repeats or not all(map(str.isdecimal, profile.values))]
    # The tiers of candidates, the strongest first.
    tiers = (
        [profile for profile in profiles if to_snake_case(profile.name) in LABEL_NAMES[0]],
        [profile for profile in categorical if mentions(profile.name, {"label"})],
        [profile for profile in categorical if mentions(profile.name, ALL_LABEL_NAMES)],
        categorical,
        unnumbered if len(table) > _FEW_ROWS else profiles,
    )
    for tier in tiers:
        candidates = [profile for profile in tier if not is_prediction(profile.name)] or tier
        if len(candidates) > 1:
            raise _ambiguous(table, "label")
        if candidates:
            return candidates[0].name
    return None


def require_one_truth(table: FileTable, label: str) -> None:
    """Raise if a column such as `true_label` disagrees with the chosen label, which may then be a prediction."""
    if is_truth(label):
        return
    labels = list(map(label_key, table.sample(label)))
    for name in filter(is_truth, table.columns):
        truths = map(label_key, table.sample(name))
        pairs = [(truth, other) for truth, other in zip(truths, labels, strict=True) if truth and other]
        has_same_labels = {truth for truth, _ in pairs} <= set(labels)
        if has_same_labels and any(truth != other for truth, other in pairs):
            raise _ambiguous(table, "label", [label, name])


def column_samples(table: FileTable, count: int = 3) -> dict[str, list[str]]:
    """Return a few distinct values of each column, cut short and on one line, to show to the user."""
    samples = {}
    for name in table.columns:
        distinct = list(dict.fromkeys(value for value in table.sample(name, SMALL_SAMPLE) if value.strip()))
        samples[name] = [" ".join(value[:200].split()) for value in distinct[:count]]
    return samples


def which_column(table: FileTable, names: Sequence[str], *question: str | Option) -> AmbiguousColumns:
    """Return an error that asks the question, and shows some values of each of the named columns."""
    samples = column_samples(table)
    name_width = min(max(map(len, names), default=0), 40)
    lines = [" with its name or number:"]
    for name in names[:40]:
        number = table.columns.index(name) + 1
        values = " | ".join(shortened(value, 30) for value in samples[name])
        lines.append(
            f"  {number:>2}  {shortened(name, name_width):<{name_width}}  {shortened(values, 72 - name_width)}"
        )
    return AmbiguousColumns(*question, "\n".join(lines))


def _ambiguous(table: FileTable, role: str, names: Sequence[str] = ()) -> AmbiguousColumns:
    """Return an error that asks which of the named columns, or of all, is the `text` or the `label`."""
    names = names or [name for name in table.columns if name not in table.opened]
    return which_column(table, names, f"Which column of {table.name} is the {role}? ", "Add ", Option(role))


def _profiles(table: FileTable, without: Sequence[str | None] = ()) -> list[_Profile]:
    """Profile the columns that could be the text or the label. An empty one counts only if it is named as such."""
    sample_size = _PROFILED_CELLS if len(table.columns) < _WIDE_TABLE else _PROFILED_CELLS_IF_WIDE
    profiles = []
    for name in table.columns:
        if name in without or name in table.opened or is_id(name):
            continue
        values = [value.strip() for value in table.sample(name, sample_size) if value.strip()]
        if values or mentions(name, ALL_TEXT_NAMES | ALL_LABEL_NAMES):
            profiles.append(_Profile(name, values))
    return profiles


def _count_words(text: str) -> int:
    """Count the words of a text. In a script without spaces, two characters count as one."""
    unspaced_characters = sum(character >= _FIRST_UNSPACED_CHARACTER for character in text)
    return max(len(text.split()), unspaced_characters // 2)


def _rivals(other: _Profile, wordiest: _Profile) -> bool:
    """Return whether another column could be the text just as well as the wordiest."""
    has_sentences = other.mean_words > max(_LEAST_WORDS_OF_SENTENCES, _RIVAL_SHARE * wordiest.mean_words)
    return has_sentences and (not other.repeats or wordiest.repeats)
