"""Unlabelled logs and their reviews. Both quote production rows, so they stand where git does not look."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from despur.core.corpus.task import Record
from despur.core.errors import Unusable
from despur.core.repair.fix.review import Log, Review

from .added_rows import PRIVATE_FOLDER, private_folder
from .disk import as_record, digest, read_json, write_json


def keep_row_numbers(workspace: Path, sample: str, numbers: Sequence[int], total: int) -> None:
    """Store where each unlabelled row of a stored sample stood in its file, and how many such rows the file had."""
    write_json(private_folder(workspace) / f"{sample}-numbers.json", [total, *numbers])


def production_log(workspace: Path, file_name: str, sample: str, records: Sequence[Record]) -> Log:
    """Return the unlabelled records of a stored sample as a log, with the row that each had in its file.

    Where no numbers were stored, as by an earlier release, the rows count up from 1.
    """
    path = workspace / PRIVATE_FOLDER / f"{Path(sample).name}-numbers.json"
    with suppress(Unusable, ValueError):
        total, *numbers = as_record(read_json(path), list[int])
        if len(numbers) == len(records):
            return Log(file_name, sample, records, numbers, total)
    return Log(file_name, sample, records, range(1, len(records) + 1), len(records))


def keep_review(workspace: Path, review: Review) -> None:
    """Store a review, in place of any that has the same live model and number."""
    path = private_folder(workspace) / f"review-{digest(review.live)}-{review.number:03}.json"
    write_json(path, msgspec.to_builtins(review))


def void_review(workspace: Path, review: Review) -> None:
    """Let a review answer no question any more. It still counts as a look at the labels."""
    keep_review(workspace, replace(review, question=""))


def read_reviews(workspace: Path, live: str) -> list[Review]:
    """Return the reviews against a live model, the oldest first. Damaged files are passed over."""
    reviews = []
    for path in sorted((workspace / PRIVATE_FOLDER).glob(f"review-{digest(live)}-*.json")):
        with suppress(Unusable):
            reviews.append(as_record(read_json(path), Review))
    return reviews
