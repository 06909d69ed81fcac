"""The files that a folder stands for, and the sides of a split that their names stand for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from despur.core.display import listed
from despur.core.errors import InputError

from .folders import visible_entries
from .names import plain
from .options import Input, with_labels_beside
from .packing import bare_name

TRAIN, VALIDATION, TEST = "train", "validation", "test"
SIDES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
_TABLES = (".parquet", ".arrow", ".jsonl", ".json", ".csv", ".tsv")
_ABOUT_THE_DATA = re.compile(
    r"(?i)(readme|licen[cs]e|copying|citation)(\.\w+)?|dataset_(infos?|dict)\.json|.*\.(manifest\.json|crc|py|md)"
)
_SHARD = re.compile(r"-\d{5}-of-\d{5}|^part-\d+|^\d{4}\.")


def side_named_by(name: str) -> str | None:
    sides = {SIDES[word] for word in re.findall("[a-z]+", plain(name)) if word in SIDES}
    return sides.pop() if len(sides) == 1 else None


def expand(inputs: Sequence[Input], conventions: bool = True) -> list[Input]:
    """A folder of files stands for those files. Each has the side that it is named for, if there are several."""
    found = [own for given in inputs for own in (_files_of(given, conventions) if given.path.is_dir() else [given])]
    if not conventions:
        return found
    found = [replace(own, split=own.split or side_named_by(own.path.name)) for own in map(with_labels_beside, found)]
    label_files = {own.labels for own in found}
    found = [own for own in found if own.path not in label_files]
    sides = {own.split for own in found if not own.test}
    return found if TRAIN in sides and sides & {TEST, VALIDATION} else [replace(own, split=None) for own in found]


def _files_of(given: Input, conventions: bool) -> list[Input]:
    if not (entries := visible_entries(given.path)):
        raise InputError(f"The folder {given.path} is empty. Give a file, or a folder with a folder for each label.")
    folders = [entry for entry in entries if entry.is_dir()]
    if not conventions:
        return [given] if folders else [replace(given, path=entry) for entry in entries]
    given = replace(
        given, split=given.split or side_named_by(given.path.name) if folders or _is_saved(given.path) else given.split
    )
    if _is_saved(given.path):
        return [
            replace(given, path=entry, shard_of=given.path.name)
            for entry in entries
            if entry.match("data-*.arrow") or entry.name == "dataset.arrow"
        ]
    if folders and all("=" in folder.name for folder in folders):
        return _partitions(given)
    sides = [side_named_by(folder.name) for folder in folders]
    if (
        TRAIN in sides
        and {TEST, VALIDATION}.intersection(sides)
        and (None not in sides or (given.path / "dataset_dict.json").exists())
    ):
        return [
            own
            for folder, side in zip(folders, sides, strict=True)
            if side
            for own in _files_of(replace(given, path=folder, split=side), True)
        ]
    if not folders:
        return _plain_files(given, entries)
    return _repository(given, folders) or [given]


def _is_saved(folder: Path) -> bool:
    """By Hugging Face's save_to_disk."""
    return (folder / "state.json").is_file() and any(folder.glob("*.arrow"))


def _plain_files(given: Input, entries: list[Path]) -> list[Input]:
    files = [entry for entry in entries if not _ABOUT_THE_DATA.fullmatch(entry.name)] or entries
    named = [file for file in files if side_named_by(file.name)]
    # Beside a split stand files such as mapping.txt, which hold no rows.
    files = named if len({side_named_by(own.name) for own in named}) > 1 else files
    is_sharded = all(_SHARD.search(file.name) for file in files)
    files = [file for file in files if not is_sharded or file.stat().st_size] or files
    return [replace(given, path=file, shard_of=given.path.name if is_sharded else None) for file in files]


def _repository(given: Input, folders: list[Path]) -> list[Input]:
    """A clone from the Hugging Face Hub: tables named for their splits, in a folder for each configuration."""

    def holds_splits(folder: Path) -> bool:
        inner = visible_entries(folder)
        tables = [
            own
            for own in inner
            if Path(bare_name(own.name)).suffix in _TABLES or (own.is_dir() and any(own.glob("*.parquet")))
        ]
        return any(side_named_by(table.name) or _SHARD.search(table.name) for table in tables)

    if len(found := list(filter(holds_splits, folders))) > 1:
        raise InputError(
            f"{given.path} holds several datasets ({listed(own.name for own in found)}). Name the folder of one."
        )
    if not found:
        beside = [
            own
            for own in visible_entries(given.path)
            if Path(bare_name(own.name)).suffix in _TABLES and side_named_by(own.name)
        ]
        return _plain_files(given, beside) if beside else []
    inner = [own for own in visible_entries(found[0]) if own.is_dir() and side_named_by(own.name)]
    return [
        own
        for folder in inner or found
        for own in _files_of(replace(given, path=folder, split=side_named_by(folder.name)), True)
    ]


def _partitions(given: Input) -> list[Input]:
    """As Spark and Hive write them, in folders such as label=good."""
    import pyarrow as pa
    import pyarrow.dataset as ds

    # The format only lets Arrow list the files. Each is then read by what it holds.
    listing = ds.dataset(given.path, schema=pa.schema([]), format="parquet", exclude_invalid_files=False).files
    paths = [own for own in sorted(map(Path, listing)) if own.stat().st_size]
    names = dict.fromkeys(
        part.partition("=")[0] for path in paths for part in path.parent.relative_to(given.path).parts if "=" in part
    )
    scheme = ds.HivePartitioning(pa.schema(dict.fromkeys(names, pa.string())))
    keys = (ds.get_partition_keys(scheme.parse(f"/{path.relative_to(given.path)}")) for path in paths)
    return [
        replace(
            given, path=path, shard_of=given.path.name, partition=tuple((name, own.get(name) or "") for name in names)
        )
        for path, own in zip(paths, keys, strict=True)
    ]
