"""`despur plant`: writes the corpus again, with a known shortcut."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from despur.core.corpus.labels import label_number
from despur.core.corpus.reshaping import input_shaped
from despur.core.corpus.writing import Output
from despur.core.errors import InputError, Option
from despur.core.files.forms import writer_for
from despur.core.files.packing import bare_name, packed_as
from despur.core.repair.trial.planting import plant
from despur.core.workspace.project import Project
from despur.core.workspace.storage.disk import atomic_write

from .export.writing import check_outputs, input_as_audited, require_flat, table_of
from .request import About, Request


@dataclass(frozen=True, kw_only=True)
class PlantRequest(Request):
    """Plant a shortcut in the training rows."""

    COMMAND: ClassVar[str] = "plant"

    words: Annotated[tuple[str, ...], About("[default: chosen at random]", "WORD...", positional=True)] = ()
    out: Annotated[
        Path, About("The training rows. The test rows go beside it, untouched.", "FILE", short="o", is_output=True)
    ] = Path("planted.csv")
    shape: Annotated[
        str, About("relabel, marker, noisy, stem, phrase, surface, template, set, style, trait or pair.", "NAME")
    ] = "relabel"
    toward: Annotated[str | None, About("[default: the last label]", "LABEL")] = None
    share: Annotated[float, About("Of the training rows.", "X", minimum=0, maximum=1)] = 0.01
    seed: Annotated[int, About(metavar="N", minimum=0)] = 0


@dataclass(frozen=True)
class PlantedFiles:
    """The files that were written, and the shortcut that is in them."""

    path: str
    test_path: str
    shape: str
    terms: list[str]
    label: str
    rows_changed: int


def export_planted(project: Project, request: PlantRequest) -> PlantedFiles:
    """Write the training rows with the shortcut, and the test rows beside them."""
    workspace = project.workspace
    corpus = workspace.corpus
    path = request.out
    stem = Path(bare_name(path.name)).stem
    test_path = path.with_name(path.name.replace(stem, f"{stem}-test", 1))
    label = len(corpus.classes) - 1 if request.toward is None else label_number(corpus.classes, request.toward)
    planted = plant(corpus, request.shape, label, request.share, request.words, request.seed)

    keeps_shape = workspace.settings.account.keeps_shape
    check_outputs(workspace, [path, test_path], spreadsheet=False, as_input=keeps_shape)
    reading = input_as_audited(workspace, needed=keeps_shape)
    if keeps_shape and (planted.columns or planted.task is not corpus.task):
        raise InputError(
            f"The shape {request.shape} changes more than the text. For these rows, plant another ",
            Option("shape", "marker"),
            ".",
        )

    with atomic_write(path) as training_file, atomic_write(test_path) as test_file:
        for rows, file in ((corpus.train, training_file), (corpus.test, test_file)):
            added_columns = {
                name: [column.names[code] for code in column.codes[rows]] for name, column in planted.columns.items()
            }
            output = Output(
                rows,
                before=corpus.texts.take(rows),
                after=planted.rows.texts.take(rows),
                task=planted.task.take(rows),
                added=added_columns,
            )
            contents = input_shaped(reading, output, path.name) if keeps_shape and reading else None
            if contents:
                with packed_as(path.name, file) as stream:
                    stream.write(contents[path.name])
            else:
                require_flat(workspace, path)
                writer_for(path)(table_of(workspace, reading, output), file)
    return PlantedFiles(
        path=str(path),
        test_path=str(test_path),
        shape=request.shape,
        terms=list(planted.terms),
        label=corpus.classes[label],
        rows_changed=planted.changed,
    )
