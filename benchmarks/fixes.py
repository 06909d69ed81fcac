"""Sets `fix` beside what a team would do without despur: a new threshold, two ways of tuning, and retraining.

    python -m benchmarks.fixes [CASE...] [--rows N] [--release PYTHON]

Every model is loaded and scored without despur, on rows that no method was given. `--release` names the Python of
another installed despur, which then gets the first three cases too. It takes some hours, so set DESPUR_SCRATCH to a
folder in which each result is kept.
"""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .cases import CASES, SCRATCH, Case, write
from .measuring import print_table
from .plain_ways import (
    ABSENT,
    ALONE,
    REPLAY,
    RETRAINED,
    Answers,
    auc_of,
    codes_of,
    fresh_codes,
    live_answers,
    plain_answers,
    stored,
)
from .team_models import live_folder, loaded

# The seeds by which the traffic is split into given rows and fresh ones.
DRAWS = (0, 1, 2)
# How many labelled rows each way is given.
SIZES = (50, 200)
LIVE = "as it is"
FIX = "fix"
# It shows how much of a gap is the room that `fix` leaves for luck. A user has no other draws to move a threshold by.
FIX_MOVED = "fix, with its threshold moved as theirs are"
# What a team gets that has only the given rows, and so keeps the usual threshold.
RETRAINED_UNMOVED = "retrained, with its threshold unmoved"
RELEASE = "the other release"
THRESHOLD = "a threshold"
PLAIN_WAYS = (THRESHOLD, ALONE, REPLAY, RETRAINED)
# The most recall that a plain way may lose, which is what `fix` may by default.
TOLERANCE = 0.05
# The thresholds that are tried, as shifts of the last label's log-probability.
_SHIFTS = np.linspace(-12, 12, 481)


@dataclass(frozen=True)
class Figures:
    """What a model does to fresh rows. All are shares, and a loss is of the labels that lose most."""

    accuracy: float
    auc: float
    broken: float
    loss: float
    corpus_auc: float
    corpus_broken: float


def fixed_answers(case: Case, draw: int, size: int, python: str = sys.executable) -> tuple[Answers, dict[str, Any]]:
    """Return the answers of the model that `fix` saves, and its outcome, remedy and summary."""
    folder = SCRATCH / case.name
    name = "fix" if python == sys.executable else "release"
    report = folder / f"{name}-{draw}-{size}.json"
    given, fresh = case.traffic(draw, size)

    def run() -> Answers:
        """Run `fix` in that Python, and score the folder that it saves."""
        out = folder / f"{name}-model-{draw}-{size}"
        for earlier in (out, out.with_name(f"{out.name}.despur")):
            shutil.rmtree(earlier, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        train, *test = audited_files(case)
        live = live_folder(case, SCRATCH)
        production = write(folder / f"given-{draw}-{size}.csv", given)
        script = Path(__file__).with_name("run_fix.py")
        arguments = [live, train, folder / f"{name}-workspace", production, out, *test]
        report.write_bytes(subprocess.check_output([python, "-P", script, *arguments]))
        return Answers.of(loaded(out), case, fresh)

    return stored(report.with_suffix(".npz"), run), json.loads(report.read_bytes())


def audited_files(case: Case) -> list[Path]:
    """Return the case's training file, and its test file if it has one."""
    parts = {
        SCRATCH / f"{case.corpus}-train.csv": case.split.train,
        SCRATCH / f"{case.corpus}-test.csv": case.split.test,
    }
    return [path if path.exists() else write(path, rows) for path, rows in parts.items() if rows]


def figures_of(case: Case, draw: int, answers: Answers, shift: float = 0.0) -> Figures:
    """Return a model's figures, with a shift added to the score of the last label."""
    live = live_answers(case, draw, SCRATCH)
    codes = fresh_codes(case, draw)
    was_right = live.traffic.argmax(axis=1) == codes
    is_right = _decided(answers.traffic, shift) == codes
    corpus_codes = codes_of(case, case.split.unseen)
    was_right_on_corpus = live.corpus.argmax(axis=1) == corpus_codes
    is_right_on_corpus = _decided(answers.corpus, shift) == corpus_codes
    return Figures(
        accuracy=is_right.mean(),
        auc=auc_of(answers.traffic, codes),
        broken=(was_right & ~is_right).mean(),
        loss=max(_losses(live.traffic.shape[1], codes, was_right, is_right)),
        corpus_auc=auc_of(answers.corpus, corpus_codes),
        corpus_broken=(was_right_on_corpus & ~is_right_on_corpus).mean(),
    )


def _decided(scores: Any, shift: float) -> Any:
    """Return each row's predicted label, once the shift is added to the last label's score."""
    return np.column_stack([scores[:, :-1], scores[:, -1] + shift]).argmax(axis=1)


def _losses(label_count: int, codes: Any, was_right: Any, is_right: Any) -> list[float]:
    """Return the recall that the last label loses, and that all the others lose together."""
    is_last = codes == label_count - 1
    return [float(was_right[side].mean() - is_right[side].mean()) for side in (is_last, ~is_last)]


def way_answers(case: Case, way: str, draw: int, size: int) -> Answers:
    """Return the answers of a way before its threshold is moved."""
    if way == FIX_MOVED:
        return fixed_answers(case, draw, size)[0]
    if way != THRESHOLD:
        return plain_answers(case, way, draw, size, SCRATCH)
    # For a label that the model lacks, a threshold is a fallback below some probability.
    live = live_answers(case, draw, SCRATCH)
    return Answers(*(np.where(scores == ABSENT, -6.0, scores) for scores in (live.traffic, live.corpus)))


def tolerated_shift(case: Case, way: str, draw: int, size: int) -> float:
    """Return the threshold that does best on the other draws' fresh rows, and loses no more there than `fix` may."""
    accuracies = []
    losses = []
    for other_draw in DRAWS:
        if other_draw == draw:
            continue
        scores = way_answers(case, way, other_draw, size).traffic
        codes = fresh_codes(case, other_draw)
        was_right = live_answers(case, other_draw, SCRATCH).traffic.argmax(axis=1) == codes
        by_shift = [_decided(scores, shift) == codes for shift in _SHIFTS]
        accuracies.append([is_right.mean() for is_right in by_shift])
        losses.append([_losses(scores.shape[1], codes, was_right, is_right) for is_right in by_shift])
    excess_loss = (np.mean(losses, axis=0) - TOLERANCE).clip(0).sum(axis=1)
    # The least excess comes first, then the best accuracy, then the smallest shift.
    best_first = np.lexsort((np.abs(_SHIFTS), -np.mean(accuracies, axis=0), excess_loss))
    return float(_SHIFTS[best_first[0]])


def mean_of(figures: Sequence[Figures]) -> Figures:
    """Return the mean of each figure."""
    return Figures(*np.mean(list(map(astuple, figures)), axis=0).tolist())


def measure(case: Case, size: int, release: str | None) -> tuple[dict[str, Figures], int]:
    """Return each way's mean figures over the draws, and how often `fix` said Fixed."""
    by_way = {LIVE: [figures_of(case, draw, live_answers(case, draw, SCRATCH)) for draw in DRAWS]}
    runs = [fixed_answers(case, draw, size) for draw in DRAWS]
    by_way[FIX] = [figures_of(case, draw, answers) for draw, (answers, _) in zip(DRAWS, runs, strict=True)]
    for way in (FIX_MOVED, *PLAIN_WAYS):
        by_way[way] = [
            figures_of(case, draw, way_answers(case, way, draw, size), tolerated_shift(case, way, draw, size))
            for draw in DRAWS
        ]
    by_way[RETRAINED_UNMOVED] = [figures_of(case, draw, way_answers(case, RETRAINED, draw, size)) for draw in DRAWS]
    if release and case in CASES[:3]:
        by_way[RELEASE] = [figures_of(case, draw, fixed_answers(case, draw, size, release)[0]) for draw in DRAWS]
    proven = sum(report["outcome"] == "repair" for _, report in runs)
    return {way: mean_of(figures) for way, figures in by_way.items()}, proven


def _cells(figures: Figures) -> list[str]:
    return [f"{100 * share:.1f}" for share in astuple(figures)]


def main() -> None:
    """Print each way's figures for each case, and then their means over all cases."""
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--rows", type=int, action="append")
    parser.add_argument("--release")
    options = parser.parse_args()
    cases = [case for case in CASES if case.name in options.cases or not options.cases]
    results: list[dict[str, Figures]] = []

    def lines() -> Iterator[list[object]]:
        """Yield each case's lines as soon as it is measured, and keep its figures for the means."""
        for case in cases:
            for size in options.rows or SIZES:
                by_way, proven = measure(case, size, options.release)
                results.append(by_way)
                for way, figures in by_way.items():
                    title = f"{way} ({proven} of {len(DRAWS)} Fixed)" if way == FIX else way
                    yield [case.name, size, title, *_cells(figures)]

    columns = ["Accuracy", "AUC", "Broken", "Loss", "The corpus's AUC", "Broken there"]
    print_table("Percent, as means of three draws", ["Case", "Rows", "Way", *columns], lines())
    ways = (LIVE, FIX, FIX_MOVED, *PLAIN_WAYS, RETRAINED_UNMOVED)
    means = ([way, *_cells(mean_of([by_way[way] for by_way in results]))] for way in ways)
    print_table("Over all cases", ["Way", *columns], means)


if __name__ == "__main__":
    main()
