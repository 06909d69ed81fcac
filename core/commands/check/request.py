"""The request of `despur check`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar

from despur.core.commands.options import AllowPickle, By, CorpusOptions, LabelMap, ModelChoice, Tolerance
from despur.core.commands.request import About
from despur.core.corpus.association import FALSE_DISCOVERY_RATE
from despur.core.files.options import Input, pair_inputs
from despur.core.proof.bounds import Requirement
from despur.core.proof.goal import require_share
from despur.core.workspace.rows.further_files import ScoringOptions

from .bounds import Required


@dataclass(frozen=True)
class ExtraTests:
    """What the user asks beside the tests that a gate or a workspace holds."""

    required: Required = ()
    files: Sequence[Path] = ()
    """Labelled files that were given without a bound. The bounds that are kept hold on them."""
    scoring: ScoringOptions = field(default_factory=ScoringOptions)
    only_bounds: bool = False
    tolerance: float | None = None

    @property
    def paths(self) -> list[Path | None]:
        """Every file to test on, each once. None is the test rows."""
        with_bounds = [path for path, _ in self.required]
        return list(dict.fromkeys([*with_bounds, *self.files]))

    def bounds_on(self, path: Path | None, labels: Sequence[str]) -> list[Requirement]:
        """Return the bounds that were given for one file, with their labels spelled as in `labels`."""
        return [bound.spelled_as(labels) for its_path, bound in self.required if its_path == path]


@dataclass(frozen=True, kw_only=True)
class CheckRequest(ModelChoice, CorpusOptions):
    """Test a model or new data."""

    COMMAND: ClassVar[str] = "check"

    paths: Annotated[
        tuple[Path, ...], About("New data. [default: what the model was trained on]", "PATH...", positional=True)
    ] = ()
    verdicts: Annotated[Path | None, About("A file of exported verdicts. [default: the workspace's]", "FILE")] = None
    weight: Annotated[str | None, About("A column of row weights.", "COL")] = None
    fdr: Annotated[
        float, About("The false-discovery rate at which a term predicts the label.", "X", minimum=0, maximum=1)
    ] = FALSE_DISCOVERY_RATE
    max_flips: Annotated[
        float | None,
        About(
            "The share of rows whose prediction a term may change, beyond a neutral word. [default: as in a trial]",
            "X",
            minimum=0,
            maximum=1,
        ),
    ] = None
    evaluate: Annotated[
        tuple[Path, ...], About("A labelled file for the `require` options after it.", "PATH", name="eval")
    ] = ()
    require: Annotated[
        tuple[str, ...], About("A floor or ceiling, as in 'recall>=0.6'. Without `eval`, on test rows.", "BOUND")
    ] = ()
    bounds_by_file: Mapping[Path, Sequence[str]] = field(default_factory=dict)
    """The bounds that hold on one of the files alone. Those in `require` hold on all."""
    by: By = ()
    label_map: LabelMap = None
    unjudged: Annotated[
        int, About("Also fail if one of the best N significant candidates has no verdict.", "N", minimum=0)
    ] = 0
    against: Annotated[
        str | None, About("The live model to hold it to. [default: the last fix, or the audited model]", "MODEL")
    ] = None
    tolerance: Tolerance = None
    no_model: Annotated[bool, About("Test only the data.")] = False
    only_bounds: Annotated[bool, About("Test only what `require` asks.")] = False
    allow_pickle: AllowPickle = False
    preset: Annotated[str | None, About("For new data, as in audit. [default: the audit's]", "NAME")] = None
    language: Annotated[str | None, About("For new data, as in audit. [default: the audit's]", "NAME")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_share(self.tolerance)

    @property
    def named_models(self) -> tuple[str | None, ...]:
        """The model to test, and the live one."""
        return self.against, *self.models

    @cached_property
    def inputs(self) -> list[Input]:
        """The new data, each file with its labels."""
        return pair_inputs(self.paths, labels=self.labels)

    @cached_property
    def extra_tests(self) -> ExtraTests:
        """The bounds, each with its file, and how those files are read."""
        required: list[tuple[Path | None, Requirement]] = []
        files_without_bounds = []
        for path in dict.fromkeys(self.evaluate):
            bounds = [*self.require, *self.bounds_by_file.get(path, ())]
            required += [(path, Requirement.parse(bound)) for bound in bounds]
            if not bounds:
                files_without_bounds.append(path)
        if not self.evaluate:
            required = [(None, Requirement.parse(bound)) for bound in self.require]
        reading = replace(self.read_options(), positive=None, label_map=self.label_map)
        scoring = ScoringOptions(reading, self.by, self.positive)
        return ExtraTests(required, files_without_bounds, scoring, self.only_bounds, self.tolerance)
