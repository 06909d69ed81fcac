"""The files that a folder stands for, and the sides of a split that their names stand for."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from despur.core.display import listed
from despur.core.errors import InputError

from .folders import visible_entries
from .names import to_snake_case
from .options import Input, with_labels_beside
from .packing import bare_name

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"
SIDES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
"""The side of a split that each word stands for."""

_TABLE_SUFFIXES = (".parquet", ".arrow", ".jsonl", ".json", ".csv", ".tsv")
_ABOUT_THE_DATA = re.compile(
    r"(?i)(readme|licen[cs]e|copying|citation)(\.\w+)?|dataset_(infos?|dict)\.json|.*\.(manifest\.json|crc|py|md)"
)
_SHARD = re.compile(r"-\d{5}-of-\d{5}|^part-\d+|^\d{4}\.")


def expand_folders(inputs: Sequence[Input], conventions: bool = True) -> list[Input]:
    """Return the inputs with each folder of tables replaced by its files. A folder of label folders stays one input.

    With `conventions`, a text file gets the file of labels beside it, and files that are named as the sides of a split
    get those sides.
    """
    files = []
    for given in inputs:
        files += _files_of(given, conventions) if given.path.is_dir() else [given]
    if not conventions:
        return files
    files = [with_labels_beside(file) for file in files]
    label_files = {file.labels for file in files}
    files = [file for file in files if file.path not in label_files]
    files = [replace(file, split=file.split or _side_named_by(file.path)) for file in files]
    if is_split({file.split for file in files if not file.test}):
        return files
    return [replace(file, split=None) for file in files]


def is_split(sides: Collection[str | None]) -> bool:
    """Return whether there is a side to train on, and one to hold out."""
    return TRAIN in sides and (TEST in sides or VALIDATION in sides)


def _side_named_by(path: Path) -> str | None:
    """Return the side that a file or a folder is named for, if its name has just one."""
    sides = {SIDES[word] for word in re.findall("[a-z]+", to_snake_case(path.name)) if word in SIDES}
    return sides.pop() if len(sides) == 1 else None


def _files_of(given: Input, conventions: bool = True) -> list[Input]:
    """Return the inputs that one folder stands for."""
    entries = visible_entries(given.path)
    if not entries:
        raise InputError(f"The folder {given.path} is empty. Give a file, or a folder with a folder for each label.")
    folders = [entry for entry in entries if entry.is_dir()]
    if not conventions:
        return [given] if folders else [replace(given, path=entry) for entry in entries]

    is_saved_dataset = _is_saved_dataset(given.path)
    if not (folders or is_saved_dataset):
        return _plain_files(given, entries)
    given = replace(given, split=given.split or _side_named_by(given.path))
    if is_saved_dataset:
        shards = [entry for entry in entries if entry.match("data-*.arrow") or entry.name == "dataset.arrow"]
        return [replace(given, path=shard, shard_of=given.path.name) for shard in shards]
    if all("=" in folder.name for folder in folders):
        return _partitions(given)
    sides = list(map(_side_named_by, folders))
    if is_split(sides) and (None not in sides or (given.path / "dataset_dict.json").exists()):
        return _files_in_folders(given, [folder for folder in folders if _side_named_by(folder)])
    return _hub_repository(given, entries) or [given]


def _files_in_folders(given: Input, folders: list[Path]) -> list[Input]:
    """Return the inputs in some folders of an input, each with the side that its folder is named for."""
    files = []
    for folder in folders:
        files += _files_of(replace(given, path=folder, split=_side_named_by(folder)))
    return files


def _is_saved_dataset(folder: Path) -> bool:
    """Return whether Hugging Face's `save_to_disk` wrote the folder."""
    return (folder / "state.json").is_file() and any(folder.glob("*.arrow"))


def _plain_files(given: Input, entries: list[Path]) -> list[Input]:
    """Return the files of a folder that hold rows. If all are named as shards, they are the pieces of one table."""
    files = [entry for entry in entries if not _ABOUT_THE_DATA.fullmatch(entry.name)] or entries
    # Beside a split stand files such as mapping.txt, which hold no rows.
    split_files = [file for file in files if _side_named_by(file)]
    if len(set(map(_side_named_by, split_files))) > 1:
        files = split_files
    shard_of = None
    if all(_SHARD.search(file.name) for file in files):
        shard_of = given.path.name
        files = [file for file in files if file.stat().st_size] or files
    return [replace(given, path=file, shard_of=shard_of) for file in files]


def _hub_repository(given: Input, entries: list[Path]) -> list[Input]:
    """Return the tables of a clone from the Hugging Face Hub, or none if the folder is no such clone.

    They are named for their splits, and lie at the top or in a folder for each configuration.
    """
    configurations = [entry for entry in entries if entry.is_dir() and _holds_splits(entry)]
    if len(configurations) > 1:
        names = listed(folder.name for folder in configurations)
        raise InputError(f"{given.path} holds several datasets ({names}). Name the folder of one.")
    if not configurations:
        tables = [entry for entry in entries if _is_named_as_table(entry) and _side_named_by(entry)]
        return _plain_files(given, tables)
    split_folders = [entry for entry in visible_entries(configurations[0]) if entry.is_dir() and _side_named_by(entry)]
    return _files_in_folders(given, split_folders or configurations)


def _holds_splits(folder: Path) -> bool:
    """Return whether a folder has a table, or a folder of Parquet files, that is named as a split or a shard."""
    for entry in visible_entries(folder):
        is_table = _is_named_as_table(entry) or (entry.is_dir() and any(entry.glob("*.parquet")))
        if is_table and (_side_named_by(entry) or _SHARD.search(entry.name)):
            return True
    return False


def _is_named_as_table(path: Path) -> bool:
    return Path(bare_name(path.name)).suffix in _TABLE_SUFFIXES


def _partitions(given: Input) -> list[Input]:
    """Return the files of a table that Spark or Hive wrote, each with the values of folders such as `label=good`."""
    import pyarrow as pa
    import pyarrow.dataset as ds

    # The format only lets Arrow list the files. Each is then read by what it holds.
    listing = ds.dataset(given.path, schema=pa.schema([]), format="parquet", exclude_invalid_files=False).files
    paths = [path for path in sorted(map(Path, listing)) if path.stat().st_size]
    folder_names = [name for path in paths for name in path.parent.relative_to(given.path).parts]
    columns = dict.fromkeys(name.partition("=")[0] for name in folder_names if "=" in name)
    partitioning = ds.HivePartitioning(pa.schema(dict.fromkeys(columns, pa.string())))
    files = []
    for path in paths:
        values = ds.get_partition_keys(partitioning.parse(f"/{path.relative_to(given.path)}"))
        partition = tuple((column, values.get(column) or "") for column in columns)
        files.append(replace(given, path=path, shard_of=given.path.name, partition=partition))
    return files
