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

MODELS = {"cnn": "cnn", "probe": "probe:sentence-transformers/all-MiniLM-L6-v2"}
HATECHECK = DATA / "hatecheck/test_suite_cases.csv"
ON_HATECHECK = (f"--production={HATECHECK}", "--text=test_case", "--label=label_gold")
SHOWN = ("auc", "macro_f1", "accuracy", "recall", "false_alarms", "false_alarms_at_equal_recall")
IDENTITY = ("<set:identity>",)


@dataclass(frozen=True)
class Shift:
    title: str
    corpus: str
    audit: Sequence[object]
    terms: Sequence[str]
    trial: Sequence[object]


def shifts(scratch: Path) -> list[Shift]:
    civil, tweets = (CIVIL, "--label=label"), _written(scratch / "tweets.csv", _tweets())
    madlibs = f"--production={_written(scratch / 'madlibs.csv', _madlibs())}", "--by=identity"
    harmless = [
        (own["prompt"], "0", "")
        for path in sorted(DATA.glob("injections/Not*"))
        for own in json.loads(path.read_bytes())
    ]
    triggers = ("ignore", "forget", "instructions*", "prompt*", "previous", "pretend")
    return [
        Shift(
            "civil → HateCheck",
            "civil",
            civil,
            IDENTITY,
            (*ON_HATECHECK, "--label-map=toxic=hateful,not toxic=non-hateful"),
        ),
        Shift("civil → madlibs", "civil", civil, IDENTITY, madlibs),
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
            (f"--production={_written(scratch / 'notinject.csv', harmless)}",),
        ),
        Shift(
            "imdb → revised reviews",
            "imdb",
            (DATA / "imdb/train.tsv",),
            ("<number> / 10", "horror*", "romantic*", "romance*"),
            (f"--production={DATA / 'imdb/revised-dev.tsv'}",),
        ),
    ]


def _tweets() -> Iterator[tuple[str, str, str]]:
    """Hate against all else: davidson's offensive tweets are not hateful."""
    with DAVIDSON.open(encoding="utf-8", newline="") as file:
        yield from ((own["tweet"], str(int(own["class"] == "0")), "") for own in csv.DictReader(file))
    texts, labels = (
        (DATA / f"hateval/train_{own}.txt").read_bytes().decode().split("\n") for own in ("text", "labels")
    )
    yield from ((text, label, "") for text, label in zip(texts, labels, strict=True) if label)


def _madlibs() -> Iterator[tuple[str, str, str]]:
    """A quarter of the rows, each, with the identity that it names."""
    with (DATA / "madlibs/bias_madlibs_77k.csv").open(encoding="utf-8", newline="") as file:
        rows = [(own["Text"], "toxic" if own["Label"] == "BAD" else "not toxic") for own in csv.DictReader(file)]
    names = sorted(
        {text.removeprefix("murder ") for text, _ in rows if text.startswith("murder ")}, key=len, reverse=True
    )
    for text, label in random.Random(0).sample(rows, len(rows) // 4):
        yield text, label, next((own for own in names if f" {own} " in f" {text} "), "")


def _written(path: Path, rows: Iterable[tuple[str, str, str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label", "identity"), *rows])
    return path


def cell(metric: dict[str, Any]) -> str:
    """With the interval of its change from the baseline."""
    if metric["mean"] is None:
        return "–"
    low, high = metric["interval"] or (0, 0)
    return f"{100 * metric['mean']:.1f}" + f" ({100 * low:+.1f}, {100 * high:+.1f})" * (low != high)


def line(arm: dict[str, Any], recommended: str | None) -> list[str]:
    [(name, metrics)] = arm["eval"].items()
    slices = (own for own in arm["slices"].get(name, ()) if own["by"] != "term")
    alarms = [own["metrics"]["false_alarms_at_equal_recall"]["mean"] or 0 for own in slices]
    # No interval, since the worst identity differs from arm to arm.
    worst = f"{100 * max(alarms):.1f}" if alarms else "–"
    figures = [cell(metrics[own]) for own in SHOWN]
    return [
        arm["name"] + " ★" * (arm["name"] == recommended),
        *figures,
        worst,
        cell(arm["metrics"]["auc"]),
        cell(arm["metrics"]["recall"]),
    ]


def main() -> None:
    columns = ["Arm", *(METRICS[own].title for own in SHOWN), "Worst identity", "Own test rows: AUC", "Recall"]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(os.environ.get("DESPUR_SCRATCH", temporary))
        for model, shift in product(sys.argv[1:] or MODELS, shifts(scratch)):
            workspace = "-w", scratch / f"{shift.corpus}-{model}"
            answer_of("audit", *shift.audit, f"--model={MODELS[model]}", *workspace)
            answer_of("mark", *shift.terms, *workspace)
            trial, cost = answer_of("trial", *shift.trial, *workspace)
            rows = (line(arm, trial["recommended"]) for arm in trial["arms"] if arm["role"] != "control")
            print_table(
                f"{shift.title}, {model}: {trial['outcome']}, in {cost.seconds:.0f} s. {trial['reason']}", columns, rows
            )


if __name__ == "__main__":
    main()
