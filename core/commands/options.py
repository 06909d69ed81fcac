"""The options, and the groups of options, that several commands share."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, ClassVar

from despur.core.display import listed
from despur.core.errors import InputError
from despur.core.files.options import ReadOptions
from despur.core.models.registry import COLUMN, model_names, must_be_named
from despur.core.models.spec import ModelSpec

from .request import About, Request


def one_of(names: Iterable[str]) -> str:
    """Return some choices as a sentence for the help."""
    *others, last = names
    return f"{', '.join(others)} or {last}."


AllowPickle = Annotated[bool, About("Trust the folder of a Python model.")]
By = Annotated[tuple[str, ...], About("Also give the figures for each value of this column.", "COL")]
GoalMetric = Annotated[str | None, About("What to improve, such as false_alarms, recall or macro_f1.", "METRIC")]
LabelColumn = Annotated[str | None, About("The label's column in those files.", "COL")]
LabelMap = Annotated[str | None, About("The training data's labels, and what this file calls them.", "A=X,B=Y")]
Positive = Annotated[str | None, About("The label that recall, false alarms and the like are of.", "LABEL")]
RelevanceMethod = Annotated[str | None, About("lrp, sa or occlusion.", "NAME")]
Require = Annotated[tuple[str, ...], About("A bound to keep, as in 'recall>=0.8'. Repeatable.", "BOUND")]
Sigma = Annotated[float | None, About("Standard deviations that make an outlier. [default: 3]", "X")]
TextColumns = Annotated[tuple[str, ...], About("The text's column in those files.", "COL")]
Tolerance = Annotated[
    float | None, About("The most recall that any label may lose. [default: 0.05]", "X", is_carried_over=True)
]

_MODELS_TO_OFFER = [name for name in model_names() if not name.startswith(("https", COLUMN))]


@dataclass(frozen=True, kw_only=True)
class ModelChoice(Request):
    """Which of the workspace's models a command is about."""

    models: Annotated[
        tuple[str, ...],
        About(
            "A saved folder, a model's id or name, or a remedy of a trial. Repeat it to allow a py: or served model.",
            "ID",
            name="model",
        ),
    ] = ()

    @property
    def named_models(self) -> tuple[str | None, ...]:
        """Every model that was given."""
        return self.models

    @property
    def model(self) -> str | None:
        """The one model that is meant. Beside another name, that of a Python model only allows its import."""
        names = list(dict.fromkeys(self.models))
        names = [name for name in names if not must_be_named(name)] or names
        if len(names) > 1:
            raise InputError(f"This takes one model, and was given {listed(names)}. Leave all but one out.")
        return names[0] if names else None


@dataclass(frozen=True, kw_only=True)
class FileOptions(Request):
    """How to read any file of texts."""

    HEADING: ClassVar[str] = "Reading files"

    text: Annotated[tuple[str, ...], About("The text's column, by name, number or path. Twice for a pair.", "COL")] = ()
    header: Annotated[bool | None, About("Whether the first row names the columns.", opposite="no_header")] = None
    delimiter: Annotated[str | None, About("A character, or tab, comma, semicolon, pipe, none.", "CHAR")] = None
    quote: Annotated[str | None, About("The quote character, or none.", "CHAR")] = None
    encoding: Annotated[str | None, About("Such as utf-8 or cp1252.", "NAME")] = None
    sheet: Annotated[str | None, About("A workbook's sheet, by name or number.", "NAME")] = None
    skip_bad_lines: Annotated[bool, About("Leave out, and list, lines with too many cells.")] = False

    def read_options(self) -> ReadOptions:
        """Return the options as the readers take them."""
        return ReadOptions(**{field.name: getattr(self, field.name) for field in fields(FileOptions)})


@dataclass(frozen=True, kw_only=True)
class CorpusOptions(FileOptions):
    """How to read a corpus: its file, and also its labels."""

    HEADING: ClassVar[str] = FileOptions.HEADING

    label: Annotated[
        tuple[str, ...], About("The label's column, by name, number or path. Repeat for one column a label.", "COL")
    ] = ()
    threshold: Annotated[float | None, About("Cut a column of scores: from X up, the label is 1.", "X")] = None
    band: Annotated[float | None, About("Leave out scores nearer than X to the threshold.", "X", minimum=0)] = None
    prompt: Annotated[str | None, About("For preferences: what both answers reply to.", "COL")] = None
    chosen: Annotated[str | None, About("The better answer; with `winner`, the first.", "COL")] = None
    rejected: Annotated[str | None, About("The worse answer; with `winner`, the second.", "COL")] = None
    winner: Annotated[
        tuple[str, ...], About("Says which answer won: 1 or 2, a or b, or a tie. Once a rater.", "COL")
    ] = ()
    label_list: Annotated[
        str | None, About("What a list of labels is: votes, positions, names, or their separator.", "KIND")
    ] = None
    labels: Annotated[tuple[Path, ...], About("One label for each line of a text file.", "FILE")] = ()
    labels_keep: Annotated[tuple[str, ...], About("Keep only rows with this label. Repeatable.", "LABEL")] = ()
    positive: Annotated[str | None, About("Set this label against the rest.", "LABEL")] = None
    source: Annotated[str | None, About("A column that says where each row came from.", "COL")] = None
    file_map: Annotated[
        tuple[str, ...], About("What one of several files calls the text, the label and each label.", "FILE:A=X,...")
    ] = ()

    def read_options(self) -> ReadOptions:
        """Return the options as the readers take them."""
        label_columns = tuple(dict.fromkeys(self.label))
        raters = tuple(dict.fromkeys(self.winner))
        return replace(
            super().read_options(),
            label=label_columns[0] if len(label_columns) == 1 else None,
            label_columns=label_columns if len(label_columns) > 1 else (),
            winner=raters[0] if len(raters) == 1 else None,
            raters=raters if len(raters) > 1 else (),
            threshold=self.threshold,
            band=self.band,
            prompt=self.prompt,
            chosen=self.chosen,
            rejected=self.rejected,
            label_list=self.label_list,
            labels_keep=self.labels_keep,
            positive=self.positive,
            source=self.source,
            file_maps=self.file_map,
        )


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Request):
    """A model to take or to train, and how to train it."""

    HEADING: ClassVar[str] = "The model"

    model: Annotated[
        str | None, About(f"Your model, or one to train: {one_of(_MODELS_TO_OFFER)} [default: cnn]", "NAME")
    ] = None
    vectors: Annotated[str | None, About("Word vectors: a file, skipgram, cbow or hf:NAME.", "SOURCE")] = None
    freeze: Annotated[bool, About("Keep the word vectors as they are, or train them.", opposite="tune")] = False
    label_map: Annotated[
        str | None, About("Your labels, and what the model calls them: bad=NEGATIVE,good=POSITIVE.", "A=X,B=Y")
    ] = None
    epochs: Annotated[int | None, About("At most this many epochs.", "N", minimum=1)] = None
    batch_size: Annotated[int | None, About("Rows in a training step.", "N", minimum=1)] = None
    learning_rate: Annotated[float | None, About("The optimiser's step size.", "X", minimum=1e-9, maximum=1)] = None
    width: Annotated[int | None, About("Words that the convolution spans.", "N", minimum=1, maximum=50)] = None
    instructions: Annotated[Path | None, About("For openai:NAME, what the LLM is told to do.", "FILE")] = None
    instruction_text: str | None = None
    """The instructions themselves, which Python gives in place of their file."""
    budget: int | None = None
    """The most texts that the audit of a served model may send."""

    @property
    def named_models(self) -> tuple[str | None, ...]:
        """The model, and the one that its word vectors come from."""
        return self.model, self.vectors

    @property
    def sets_the_model(self) -> bool:
        """Whether any option of the model is given. A label map does not count, since it may be meant for a file."""
        return bool(self.model or self._given_settings().keys() - {"label_map"})

    def spec(self, default: str = "cnn") -> ModelSpec:
        """Return the model that is named, or else the default one, with the options that were given."""
        name = self.model or default
        budget = self.budget if must_be_named(name) else None
        return ModelSpec(name, budget=budget, **self._given_settings()).without_idle_options()  # type: ignore[arg-type]

    def applied_to(self, spec: ModelSpec) -> ModelSpec:
        """Return that same model, with the options that were given."""
        return replace(spec, **self._given_settings()).without_idle_options()  # type: ignore[arg-type]

    def _given_settings(self) -> dict[str, object]:
        """Return the options that were given, by the fields of `ModelSpec` that they set."""
        settings = {field.name: getattr(self, field.name) for field in fields(ModelOptions)}
        del settings["model"], settings["instruction_text"], settings["budget"]
        settings["instructions"] = read_instructions(self.instructions) if self.instructions else self.instruction_text
        return {name: value for name, value in settings.items() if value}


def read_instructions(path: Path) -> str:
    """Return the text of an LLM's instructions."""
    from despur.core.files.input_file import InputFile

    return "\n".join(InputFile(path).read().splitlines()).strip()
