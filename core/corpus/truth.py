"""Which column of a further file holds the truth. A log or a table of errors has the model's answer beside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files.cells import is_number, label_key
from despur.core.files.columns import which_column
from despur.core.files.names import is_id, is_label_name, is_model_output, is_prediction, is_score, is_status, is_truth
from despur.core.files.options import NO_COLUMN, ReadOptions
from despur.core.files.table import FileTable

from .label_pairs import renamed_labels
from .several_labels import labels_in

Labels = frozenset[str]
"""The keys of one row's labels. It is empty for a cell that holds none of the corpus's."""
Column = list[Labels]
"""The labels of each row, by one column."""
# On fewer rows a good model may well be right every time.
_LEAST_ROWS = 20
# That is likelier still if the rows all have one label.
_LEAST_ROWS_OF_ONE_LABEL = 50
# Whether a column holds labels is judged on at most this many of its distinct cells.
_SAMPLED_CELLS = 500


@dataclass(frozen=True)
class KnownLabels:
    """What the audit and the model say about a further file: which row is its header, and which column its truth."""

    like: ReadOptions
    """The options with the audited file's columns, and the label map that holds for this file."""
    labels: Sequence[str] = ()
    corpus_columns: Sequence[str] = ()
    """The audited file's other columns, which the audit did not take for its label."""
    repeats_model: Callable[[FileTable, Sequence[str], Column, int, bool], bool] = lambda *_: False
    """Whether a column has the model's answers. `LiveModel.repeats` says how that is told."""
    is_live: bool = False
    """Whether that model is the one in use. A repaired one may agree with the truth, and not with the log."""
    are_errors: bool = False
    """Whether the user says that the model gets these rows wrong."""

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(label_key, self.labels))

    @cached_property
    def _are_like_flags(self) -> bool:
        """Whether the corpus's labels are such as 0 and 1, which a column of anything else might hold too."""
        return all(is_number(key) or key in ("true", "false", "yes", "no") for key in self._keys)

    def is_label(self, cell: str) -> bool:
        """Return whether a cell holds a label of the corpus, or a list of them."""
        return bool(self._labels_of([cell], self.like.class_names)[cell])

    def label_columns(self, table: FileTable) -> list[str]:
        """Return the columns whose values are mostly labels of the corpus."""
        if not self.labels:
            return []
        names = [name for name in table.columns if name not in table.opened and not is_id(name)]
        return [name for name in names if self._holds_labels(table, name)]

    def choose_truth(self, table: FileTable, text: Sequence[str]) -> str | None:
        """Return the column of true labels, or None if the file has none. Raises if that is in doubt."""
        columns = self._candidates(table, text)
        answers = [name for name in columns if self._is_named_as_answer(name)]
        choices = [name for name in columns if is_truth(name) and name not in answers]
        if not choices:
            choices = [name for name in columns if name not in answers]
            answers += self._logged_answers(table, text, columns, choices, answers)
            choices = [name for name in choices if name not in answers]
        if self._are_in_doubt(table, text, columns, choices):
            raise _doubt(table, list(columns))
        truth = next(iter(choices), None)
        others = [name for name in columns if name != truth]
        if truth is not None and not self.are_errors:
            _require_random_sample(table, truth, columns)
        if others:
            what = "a model's answers" if set(others) <= set(answers) else "other labels"
            table.notes.append(f"Passed over {what} in {listed(map(repr, others), 3)}.")
        return truth if truth is not None and any(table.strings(truth).unique().to_pylist()) else None

    def _holds_labels(self, table: FileTable, name: str) -> bool:
        """Return whether most of a sample of the column's filled cells are labels of the corpus."""
        distinct = [cell for cell in table.strings(name).unique()[:_SAMPLED_CELLS].to_pylist() if cell.strip()]
        labels = self._labels_of(distinct, table.class_names.get(name, self.like.class_names))
        filled = [cell for cell in table.sample(name) if cell in labels] or distinct
        return 2 * sum(bool(labels[cell]) for cell in filled) > len(filled)

    def _candidates(self, table: FileTable, text: Sequence[str]) -> dict[str, Column]:
        """Return the columns that may hold the truth or a model's answers.

        A column that is named as the truth counts whatever it holds, so that other spellings are asked about.
        """
        by_content = [name for name in self.label_columns(table) if name not in text]
        by_name = [
            name for name in table.columns if name not in text and (is_label_name(name) or self._is_audited(name))
        ]
        names = [name for name in by_content if not self._is_flag(table, text, name)]
        names += [name for name in by_name if is_truth(name) and name not in table.opened]
        if all(map(self._is_named_as_answer, names)):
            # A nested column gives way to a key inside it that holds labels.
            innermost = [name for name in by_name if not any(inner.startswith(f"{name}.") for inner in by_content)]
            names += innermost or by_content
        if any(map(self._is_audited, names)):
            names = [name for name in names if self._is_audited(name) or name not in self.corpus_columns]
        return {name: self._column(table, name) for name in names}

    def _logged_answers(
        self, table: FileTable, text: Sequence[str], columns: dict[str, Column], choices: list[str], answers: list[str]
    ) -> list[str]:
        """Return the choices that repeat the model. Raises if they could also be a truth that it gets right."""
        least_rows = self._least_rows(table, columns)
        is_bare = least_rows > 1 and len(columns) == 1 and _has_only(table, [*text, *columns, *self.corpus_columns])
        repeating = [name for name in choices if self.repeats_model(table, text, columns[name], least_rows, is_bare)]
        if not repeating:
            return []
        logged = [
            columns[name] for name in answers if self.repeats_model(table, text, columns[name], least_rows, False)
        ]
        if logged:
            repeating = [name for name in repeating if columns[name] in logged]
        if repeating and not self.are_errors and (repeating == choices or not self.is_live):
            raise _doubt(table, list(columns), f"'{repeating[0]}' agrees with the model on nearly every row. ")
        return repeating

    def _least_rows(self, table: FileTable, columns: dict[str, Column]) -> int:
        """Return on how many rows a column must agree with the model to be taken for its answers."""
        has_scores = any(is_score(name) and name not in self.corpus_columns for name in table.columns)
        if self.are_errors or has_scores:
            return 1
        labels_vary = any(len(set(column)) > 1 for column in columns.values())
        return _LEAST_ROWS if labels_vary else _LEAST_ROWS_OF_ONE_LABEL

    def _are_in_doubt(
        self, table: FileTable, text: Sequence[str], columns: dict[str, Column], choices: list[str]
    ) -> bool:
        """Return whether the user must be asked which column is the truth, given the `choices` that are left."""
        if not choices:
            # An `output` may be what the model said, or what it should say.
            outputs = [name for name in columns if not is_prediction(name) and name != self.like.predicted]
            return not all(self.repeats_model(table, text, columns[name], 1, False) for name in outputs)
        # With labels of 0 and 1, `reviewed` may be the reviewer's label, or say that there was a review.
        statuses = [name for name in choices if self._are_like_flags and is_status(name) and not self._is_audited(name)]
        flags = [name for name in choices if self._is_flag(table, text, name)]
        return bool(statuses or flags) or len({tuple(columns[name]) for name in choices}) > 1

    def _is_audited(self, name: str) -> bool:
        """Return whether the column has the name of the audited file's label column."""
        return name.casefold() == (self.like.label or "").casefold()

    def _is_named_as_answer(self, name: str) -> bool:
        return name == self.like.predicted or (is_model_output(name) and not self._is_audited(name))

    def _is_flag(self, table: FileTable, text: Sequence[str], name: str) -> bool:
        """Return whether the column only seems to hold labels, because they are such as 0 and 1.

        Only its name, or its standing alone beside the text, then makes it a label column.
        """
        is_named = is_label_name(name) or is_truth(name) or is_model_output(name) or self._is_audited(name)
        return self._are_like_flags and not (is_named or _has_only(table, [name, *text]))

    def _column(self, table: FileTable, name: str) -> Column:
        cells = table.strings(name).to_pylist()
        labels = self._labels_of(list(set(cells)), table.class_names.get(name, self.like.class_names))
        return [labels[cell] for cell in cells]

    def _labels_of(self, cells: list[str], class_names: Sequence[str]) -> dict[str, Labels]:
        """Return the corpus's labels in each cell. A cell may give a label by its number among `class_names`."""
        by_number = {str(number): name for number, name in enumerate(class_names)}
        names = [by_number.get(cell, cell[:1_000].strip()) for cell in cells]
        if names and self.labels:
            names = renamed_labels(names, self.labels, self.like.label_map)
        labels = {}
        for cell, name in zip(cells, names, strict=True):
            is_list = label_key(name) not in self._keys and (self.like.several or name.startswith("["))
            keys = frozenset(map(label_key, labels_in(name) if is_list else [name]))
            labels[cell] = keys if keys <= self._keys else frozenset()
        return labels


def _has_only(table: FileTable, names: Sequence[str]) -> bool:
    """Return whether the table has no other columns than these and ids."""
    return all(name in names or is_id(name) for name in table.columns)


def _require_random_sample(table: FileTable, truth: str, columns: dict[str, Column]) -> None:
    """Refuse a truth that is filled only where it corrects another column.

    Corrections alone would make any model look as if it were always wrong.
    """
    rows = [row for row, labels in enumerate(columns[truth]) if labels]
    for name, column in columns.items():
        is_sparser = 2 < len(rows) < sum(map(bool, column))
        if is_sparser and all(column[row] and column[row] != columns[truth][row] for row in rows):
            raise InputError(
                f"In {table.name}, '{truth}' is filled only where it corrects '{name}', so its rows are no fair "
                "sample. Fill in the others, or give only those rows as ",
                Option("errors"),
                ". To measure on them all the same, add ",
                Option("label", truth),
                ".",
            )


def _doubt(table: FileTable, names: Sequence[str], cause: str = "") -> InputError:
    """Return the error that asks which of the columns is the true label."""
    question = f"{cause}Which column of {table.name} is the true label? If none is, add "
    return which_column(table, names, question, Option("label", NO_COLUMN), ". Otherwise add ", Option("label"))
