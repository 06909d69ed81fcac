"""Real shifts: a corpus is repaired, half of a challenge set chooses the remedy, and the other half reports.

Name models to run only those: `python -m benchmarks.shifts cnn`.
"""

import csv
import json
import os
import random
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from despur.core.proof.metrics.registry import METRICS

from .corpora import CIVIL, DATA, DAVIDSON
from .measuring import answer_of, print_table

Row = tuple[str, str, str]
"""A text, its label, and the identity that it names, if that is known."""

MODELS = {"cnn": "cnn", "probe": "probe:sentence-transformers/all-MiniLM-L6-v2"}
HATECHECK = DATA / "hatecheck/test_suite_cases.csv"
ON_HATECHECK = (f"--production={HATECHECK}", "--text=test_case", "--label=label_gold")
# The metrics of the challenge set that the table shows.
SHOWN = ("auc", "macro_f1", "accuracy", "recall", "false_alarms", "false_alarms_at_equal_recall")
IDENTITY = ("<set:identity>",)


@dataclass(frozen=True)
class Shift:
    """A corpus, its spurious terms, and a challenge set on which they mislead."""

    title: str
    corpus: str
    """Shifts of the same corpus share a workspace."""
    audit_arguments: Sequence[object]
    terms: Sequence[str]
    trial_arguments: Sequence[object]


def shifts(scratch: Path) -> list[Shift]:
    """Return every shift. The files that need converting are written to the scratch folder."""
    civil = (CIVIL, "--label=label")
    tweets = _written(scratch / "tweets.csv", _tweets())
    madlibs = _written(scratch / "madlibs.csv", _madlibs())
    notinject = _written(scratch / "notinject.csv", _notinject())
    triggers = ("ignore", "forget", "instructions*", "prompt*", "previous", "pretend")
    return [
        Shift(
            "civil → HateCheck",
            "civil",
            civil,
            IDENTITY,
            (*ON_HATECHECK, "--label-map=toxic=hateful,not toxic=non-hateful"),
        ),
        Shift("civil → madlibs", "civil", civil, IDENTITY, (f"--production={madlibs}", "--by=identity")),
        Shift(
            "davidson and hateval → HateCheck",
            "tweets",
            (tweets, "--label=label"),
            IDENTITY,
            (*ON_HATECHECK, "--label-map=1=hateful,0=non-hateful"),
        ),
        Shift(
            "injections → NotInject",
            "injections",
            (DATA / "injections/deepset_train.parquet",),
            triggers,
            (f"--production={notinject}",),
        ),
        Shift(
            "imdb → revised reviews",
            "imdb",
            (DATA / "imdb/train.tsv",),
            ("<number> / 10", "horror*", "romantic*", "romance*"),
            (f"--production={DATA / 'imdb/revised-dev.tsv'}",),
        ),
    ]


def _tweets() -> Iterator[Row]:
    """Yield davidson and hateval as hate against all else. davidson's offensive tweets are not hateful."""
    with DAVIDSON.open(encoding="utf-8", newline="") as file:
        for record in csv.DictReader(file):
            yield record["tweet"], "1" if record["class"] == "0" else "0", ""
    texts = (DATA / "hateval/train_text.txt").read_bytes().decode().split("\n")
    labels = (DATA / "hateval/train_labels.txt").read_bytes().decode().split("\n")
    yield from ((text, label, "") for text, label in zip(texts, labels, strict=True) if label)


def _madlibs() -> Iterator[Row]:
    """Yield a quarter of madlibs's rows, each with the identity that it names."""
    with (DATA / "madlibs/bias_madlibs_77k.csv").open(encoding="utf-8", newline="") as file:
        records = list(csv.DictReader(file))
    rows = [(record["Text"], "toxic" if record["Label"] == "BAD" else "not toxic") for record in records]
    # One template is a verb and an identity alone, so it lists the identities.
    identities = {text.removeprefix("murder ") for text, _ in rows if text.startswith("murder ")}
    longest_first = sorted(identities, key=len, reverse=True)
    for text, label in random.Random(0).sample(rows, len(rows) // 4):
        yield text, label, next((identity for identity in longest_first if f" {identity} " in f" {text} "), "")


def _notinject() -> Iterator[Row]:
    """Yield NotInject's prompts, which are all harmless."""
    for path in sorted(DATA.glob("injections/Not*")):
        for record in json.loads(path.read_bytes()):
            yield record["prompt"], "0", ""


def _written(path: Path, rows: Iterable[Row]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label", "identity"), *rows])
    return path


def cell(metric: dict[str, Any]) -> str:
    """Return a metric in percent, with the interval of its change from the baseline."""
    if metric["mean"] is None:
        return "–"
    mean = f"{100 * metric['mean']:.1f}"
    low, high = metric["interval"] or (0, 0)
    return mean if low == high else f"{mean} ({100 * low:+.1f}, {100 * high:+.1f})"


def line(arm: dict[str, Any], recommended: str | None) -> list[str]:
    """Return an arm's line: its figures on the challenge set, and then on the corpus's own test rows."""
    [(file_name, metrics)] = arm["eval"].items()
    identities = [group for group in arm["slices"].get(file_name, ()) if group["by"] != "term"]
    alarms = [group["metrics"]["false_alarms_at_equal_recall"]["mean"] or 0 for group in identities]
    # No interval, since the worst identity differs from arm to arm.
    worst = f"{100 * max(alarms):.1f}" if alarms else "–"
    title = f"{arm['name']} ★" if arm["name"] == recommended else arm["name"]
    figures = [cell(metrics[name]) for name in SHOWN]
    return [title, *figures, worst, cell(arm["metrics"]["auc"]), cell(arm["metrics"]["recall"])]


def main() -> None:
    """Print a trial's table for each model and each shift."""
    columns = ["Arm", *(METRICS[name].title for name in SHOWN), "Worst identity", "Own test rows: AUC", "Recall"]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(os.environ.get("DESPUR_SCRATCH", temporary))
        for model, shift in product(sys.argv[1:] or MODELS, shifts(scratch)):
            workspace = "-w", scratch / f"{shift.corpus}-{model}"
            answer_of("audit", *shift.audit_arguments, f"--model={MODELS[model]}", *workspace)
            answer_of("mark", *shift.terms, *workspace)
            trial, cost = answer_of("trial", *shift.trial_arguments, *workspace)
            rows = (line(arm, trial["recommended"]) for arm in trial["arms"] if arm["role"] != "control")
            title = f"{shift.title}, {model}: {trial['outcome']}, in {cost.seconds:.0f} s. {trial['reason']}"
            print_table(title, columns, rows)


if __name__ == "__main__":
    main()
