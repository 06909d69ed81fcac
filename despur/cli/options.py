"""Options that several commands share."""

from collections.abc import Iterable
from dataclasses import dataclass, make_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from despur import core

from .wiring import Option


def one_of(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}."


_MODELS = [name for name in core.catalogue.model_names() if not name.startswith(("https", core.catalogue.COLUMN))]
ModelId = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="ID",
        help="A saved folder, a model's id or name, or a remedy of a trial. Repeat it to allow a py: or served model.",
    ),
]
AllowPickle = Annotated[bool, Option("--allow-pickle", help="Trust the folder of a Python model.")]
Details = Annotated[bool, Option("--details", help="Show the full evidence too.")]
Goal = Annotated[
    str | None, Option(metavar="METRIC", help="What to improve, such as false_alarms, recall or macro_f1.")
]
Require = Annotated[list[str] | None, Option(metavar="BOUND", help="A bound to keep, as in 'recall>=0.8'. Repeatable.")]
Tolerance = Annotated[
    float | None, Option(metavar="X", help="The most recall that any label may lose. [default: 0.05]")
]
Sigma = Annotated[float | None, Option(metavar="X", help="Standard deviations that make an outlier. [default: 3]")]
FilterMethod = Annotated[
    str | None, Option("--filter", metavar="METHOD", help="Use this method's outliers in place of the verdicts.")
]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]
By = Annotated[list[str] | None, Option(metavar="COL", help="Also give the figures for each value of this column.")]
LabelMap = Annotated[
    str | None, Option(metavar="A=X,B=Y", help="The training data's labels, and what this file calls them.")
]
Positive = Annotated[
    str | None, Option(metavar="LABEL", help="The label that recall, precision and false alarms are of.")
]
Relevance = Annotated[str | None, Option("--method", metavar="NAME", help="lrp, sa or occlusion.")]


def _remedy_option(name: str) -> tuple[str, Any, Any]:
    remedy, option = core.catalogue.remedy_options()[name]
    return name, Annotated[float | None, Option(metavar="X", help=f"For {remedy}: {option.about}")], None


RemedyOptions: TypeAlias = Any
if not TYPE_CHECKING:
    RemedyOptions = make_dataclass("RemedyOptions", map(_remedy_option, core.catalogue.remedy_options()), frozen=True)
    RemedyOptions.HEADING = "Remedies"


@dataclass(frozen=True)
class Dialect:
    HEADING = "Reading files"
    text: Annotated[
        list[str] | None, Option(metavar="COL", help="The text's column, by name, number or path. Twice for a pair.")
    ] = None
    header: Annotated[bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")] = (
        None
    )
    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help="A character, or tab, comma, semicolon, pipe, none.")
    ] = None
    quote: Annotated[str | None, Option(metavar="CHAR", help="The quote character, or none.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as utf-8 or cp1252.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")] = None
    skip_bad_lines: Annotated[
        bool, Option("--skip-bad-lines", help="Leave out, and list, lines with too many cells.")
    ] = False

    def read_options(self) -> "core.auditing.ReadOptions":
        form = {name: getattr(self, name) for name in Dialect.__annotations__ if name != "text"}
        return core.auditing.ReadOptions(tuple(self.text or ()), **form)


@dataclass(frozen=True)
class Labelled(Dialect):
    label: Annotated[
        list[str] | None,
        Option(metavar="COL", help="The label's column, by name, number or path. Repeat for one column a label."),
    ] = None
    threshold: Annotated[
        float | None, Option(metavar="X", help="Cut a column of scores: from X up, the label is 1.")
    ] = None
    band: Annotated[
        float | None, Option(min=0, metavar="X", help="Leave out scores nearer than X to the threshold.")
    ] = None
    prompt: Annotated[str | None, Option(metavar="COL", help="For preferences: what both answers reply to.")] = None
    chosen: Annotated[str | None, Option(metavar="COL", help="The better answer; with --winner, the first.")] = None
    rejected: Annotated[str | None, Option(metavar="COL", help="The worse answer; with --winner, the second.")] = None
    winner: Annotated[
        list[str] | None, Option(metavar="COL", help="Says which answer won: 1 or 2, a or b, or a tie. Once a rater.")
    ] = None
    label_list: Annotated[
        str | None,
        Option(metavar="KIND", help="What a list of labels is: votes, positions, names, or their separator."),
    ] = None
    labels: Annotated[list[Path] | None, Option(metavar="FILE", help="One label for each line of a text file.")] = None
    labels_keep: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Keep only rows with this label. Repeatable.")
    ] = None
    positive: Annotated[str | None, Option(metavar="LABEL", help="Set this label against the rest.")] = None
    source: Annotated[str | None, Option(metavar="COL", help="A column that says where each row came from.")] = None
    file_map: Annotated[
        list[str] | None,
        Option(metavar="FILE:A=X,...", help="What one of several files calls the text, the label and each label."),
    ] = None

    def read_options(self) -> "core.auditing.ReadOptions":
        keep, columns = tuple(self.labels_keep or ()), tuple(dict.fromkeys(self.label or ()))
        raters = tuple(dict.fromkeys(self.winner or ()))
        return replace(
            super().read_options(),
            label=columns[0] if len(columns) == 1 else None,
            label_columns=columns if len(columns) > 1 else (),
            **{name: getattr(self, name) for name in ("threshold", "band", "prompt", "chosen", "rejected")},
            winner=raters[0] if len(raters) == 1 else None,
            raters=raters if len(raters) > 1 else (),
            label_list=self.label_list,
            labels_keep=keep,
            positive=self.positive,
            source=self.source,
            file_maps=tuple(self.file_map or ()),
        )


@dataclass(frozen=True)
class Training:
    HEADING = "The model"
    model: Annotated[
        str | None,
        Option(metavar="NAME", help=f"Your model, or one to train: {one_of(_MODELS)} [default: cnn]"),
    ] = None
    vectors: Annotated[
        str | None, Option(metavar="SOURCE", help="Word vectors: a file, skipgram, cbow or hf:NAME.")
    ] = None
    freeze: Annotated[bool, Option("--freeze/--tune", help="Keep the word vectors as they are, or train them.")] = False
    label_map: Annotated[
        str | None,
        Option(metavar="A=X,B=Y", help="Your labels, and what the model calls them: bad=NEGATIVE,good=POSITIVE."),
    ] = None
    epochs: Annotated[int | None, Option(min=1, metavar="N", help="At most this many epochs.")] = None
    batch_size: Annotated[int | None, Option(min=1, metavar="N", help="Rows in a training step.")] = None
    learning_rate: Annotated[float | None, Option(min=1e-9, max=1, metavar="X", help="The optimiser's step size.")] = (
        None
    )
    width: Annotated[int | None, Option(min=1, max=50, metavar="N", help="Words that the convolution spans.")] = None

    instructions: Annotated[
        Path | None, Option(metavar="FILE", help="For openai:NAME, what the LLM is told to do.")
    ] = None

    def spec(self, default: str = "cnn", budget: int | None = None) -> "core.training.ModelSpec":
        given = {name: value for name, value in vars(self).items() if name != "model"}
        given["instructions"] = self.instructions and core.training.read_instructions(self.instructions)
        budget = budget if core.catalogue.must_be_named(self.model or "") else None
        return core.training.ModelSpec(self.model or default, **given, budget=budget).without_idle_options()

    def applied_to(self, spec: "core.training.ModelSpec") -> "core.training.ModelSpec":
        """Return that same model, with the options that were given."""
        given = {name: value for name, value in vars(self).items() if value and name != "model"}
        if self.instructions:
            given["instructions"] = core.training.read_instructions(self.instructions)
        return replace(spec, **given).without_idle_options()

    @property
    def is_given(self) -> bool:
        return replace(self, label_map=None) != Training()
