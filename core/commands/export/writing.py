"""Writes an export and its manifest. A file is renamed into place only once it has been read back."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from despur.core.corpus.account import Container
from despur.core.corpus.read_back import check_export_against_table
from despur.core.corpus.reading import Reading
from despur.core.corpus.writing import Output, bare_table, flat_table, pairs_table
from despur.core.errors import Command, InputError, Option, warn
from despur.core.files.forms import writer_for
from despur.core.files.packing import bare_name, packed_as
from despur.core.report.export_summary import Exported
from despur.core.workspace.storage.disk import atomic_write, write_json
from despur.core.workspace.storage.inputs import InputProblem
from despur.core.workspace.workspace import Workspace


def require_flat(workspace: Workspace, path: Path) -> None:
    """Raise if the rows have no form as a flat table. Pairs have one, but scores and lists of labels do not."""
    account = workspace.settings.account
    is_workbook = account.files[0].container == Container.WORKBOOK
    if account.keeps_shape and not is_workbook and workspace.corpus.task.width == 1:
        suffix = Path(bare_name(account.files[0].name)).suffix
        raise InputError(
            "These rows are written in the form that they came in. "
            f"Name the file {path.name.partition('.')[0]}{suffix}."
        )


def check_outputs(workspace: Workspace, paths: Sequence[Path], spreadsheet: bool, as_input: bool = False) -> None:
    """Fail before the work if a path may not be written or, unless `as_input`, if the first is of no known form."""
    if not as_input:
        writer_for(paths[0], spreadsheet)
    for path in paths:
        workspace.check_output(path)


def input_as_audited(workspace: Workspace, needed: bool = False) -> Reading | None:
    """Read the input again, if it is as it was audited. If not, raise where it is `needed`, and else warn.

    Rows are matched by their positions, so any change would mix up their columns.
    """
    problem: InputProblem | str | None = workspace.input_problem(thorough=True)
    if problem is None:
        reading = workspace.reading()
        if reading.gave(workspace.corpus):
            return reading
        problem = "This release reads the input otherwise than the one that audited it"
    if needed:
        raise InputError(
            f"{problem}, so its shape cannot be kept. Leave out ", Option("as_input"), ", or ", Command("audit", "FILE")
        )
    warn(f"{problem}, so only the text and the label are written.")
    return None


def table_of(workspace: Workspace, reading: Reading | None, output: Output, own_labels: bool = False) -> Any:
    """Return the rows as a table: with the input's other columns if there is a `reading`, or as text and label."""
    if reading is None:
        return bare_table(output, workspace.settings.account.label)
    return pairs_table(reading, output) if output.task.width > 1 else flat_table(reading, output, own_labels)


def manifest_path(path: Path) -> Path:
    """Return the path of an export's manifest.

    The old manifest goes before the data is replaced, and the new one comes after, so a kill never mismatches them.
    """
    return path.with_name(f"{path.name}.manifest.json")


def manifest_of(workspace: Workspace, path: Path, rows: int, facts: dict[str, Any]) -> dict[str, Any]:
    """Return the manifest of an export: the `facts` of its repair, and what it was made from."""
    settings = workspace.settings
    return {
        "despur": version("despur"),
        "file": path.name,
        "rows": rows,
        "text": settings.account.text,
        "label": settings.account.label,
        **facts,
        "tokenizer": asdict(settings.tokenizer),
        "inputs": [{"name": file.name, "content": file.content} for file in settings.files],
    }


def write_table(workspace: Workspace, path: Path, table: Any, facts: dict[str, Any], spreadsheet: bool) -> Exported:
    """Write a table and its manifest."""
    manifest = manifest_of(workspace, path, table.num_rows, facts)
    with atomic_write(path) as temporary:
        writer_for(path, spreadsheet)(table, temporary)
        if table.num_rows and not spreadsheet:
            text_columns = [name for name in (*manifest["text"], "chosen", "rejected") if name in table.column_names]
            check_export_against_table(temporary, table, text_columns, path.name)
        manifest_path(path).unlink(missing_ok=True)
    return _write_manifest(path, manifest)


def write_files(
    workspace: Workspace, path: Path, files: dict[str, bytes], manifest: dict[str, Any], verify: Callable[[Path], None]
) -> Exported:
    """Write an export in the input's shape and its manifest.

    `files` holds the contents by their paths from the export's own folder. They are a single file, a file with one of
    labels beside it, or a folder. Only a single file has columns that could be mixed up, so only that is verified.
    """
    top_names = {Path(name).parts[0] for name in files}
    for top in top_names:
        workspace.check_output(path.with_name(top))
    with ExitStack() as stack:
        temporaries = {top: stack.enter_context(atomic_write(path.with_name(top))) for top in top_names}
        for name, content in files.items():
            top, *inner = Path(name).parts
            target = temporaries[top].joinpath(*inner)
            target.parent.mkdir(parents=True, exist_ok=True)
            with packed_as("" if inner else name, target) as stream:
                stream.write(content)
        if list(files) == [path.name]:
            verify(temporaries[path.name])
        manifest_path(path).unlink(missing_ok=True)
    return _write_manifest(path, manifest)


def _write_manifest(path: Path, manifest: dict[str, Any]) -> Exported:
    write_json(manifest_path(path), manifest, indent=2)
    return Exported(path, manifest["rows"], manifest_path(path), manifest)
