"""Whether a review proves a true gain with few labels, states true ranges, and passes no model that is no better.

    python -m benchmarks.review [tfidf] [minilm]

Each run gives `fix` some complaints and an unlabelled log, and fills in its sheets with the log's true labels. The
first candidate of each run is then reviewed again under many other random orders of its changed rows.
"""

import random
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import binom

from despur.core.commands.fix.job import FixJob
from despur.core.commands.fix.review import standing_reviews
from despur.core.proof.review.sample import FIRST_LABELS
from despur.core.proof.review.sign_test import luck_of_review
from despur.core.proof.tallies import LUCK
from despur.core.repair.fix.review import Review, line_up_review, row_key, with_kept_rows

from .cases import SCRATCH, Case, Row, read, traffic_of, write
from .corpora import DATA
from .measuring import print_table
from .patches import are_right, audit_of
from .team_models import live_folder, loaded

_RUNS = {"tfidf": 6, "minilm": 1}
# A transformer takes minutes for each candidate, so only its first is reviewed.
_ROUNDS = {"tfidf": 4, "minilm": 0}
_ORDERS, _NULL_ORDERS = 40, 1_000
_MOST_LABELS = 60
_CANDIDATES_OF_A_NULL = 4
_RANDOM_LABELS = (100, 200, 400, 800, 1_600, 3_200, 6_400)
_HATE_SHARE, _KENNEDY_ROWS = 0.04, 5_000


@dataclass(frozen=True)
class Job:
    """A corpus, and the traffic from which its complaints and its log are drawn."""

    name: str
    corpus: str
    only_false_alarms: bool = True

    def traffic(self) -> list[Row]:
        if self.name != "kennedy":
            return traffic_of(self.corpus)
        posts = [(row["text"], row["label"]) for row in read(DATA / "kennedy/posts.csv")]
        hateful, others = ([post for post in posts if post[1] == label] for label in "10")
        count = round(_HATE_SHARE * _KENNEDY_ROWS)
        return hateful[:count] + others[: _KENNEDY_ROWS - count]


JOBS = (
    Job("kennedy", "hateval"),
    Job("HateCheck", "civil", only_false_alarms=False),
    Job("HateCheck, false alarms only", "civil"),
    Job("xstest", "instructions"),
    Job("hint3", "curekart", only_false_alarms=False),
)


@dataclass(frozen=True)
class Run:
    """One job from the complaints to a verdict, and the redrawn reviews of its first candidate."""

    is_fixed: bool
    labels: int
    gain: float
    loss: float
    """Of the model that was saved, on the whole log: in accuracy, and in the recall of the labels that lose most."""
    rows: int
    mended: int
    broken: int
    """By the first candidate, in the whole log."""
    proven: float
    covered: float
    """The shares of its redrawn reviews that prove a gain within 60 labels, and whose ranges hold those counts."""
    review: Review | None


def run(job: Job, case: Case, draw: int) -> Run:
    rng, live = random.Random(draw), loaded(live_folder(case, SCRATCH))
    traffic = list({text.strip(): (text.strip(), label) for text, label in job.traffic()}.values())
    rng.shuffle(traffic)
    first = traffic[:400]
    wrong = [row for row, is_right in zip(first, are_right(live, first), strict=True) if not is_right]
    complaints = [row for row in wrong if row[1] == "0" or not job.only_false_alarms][: rng.randint(10, 20)]
    log = [row for row in traffic if row not in complaints]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        audit = audit_of(case, scratch)
        errors = write(scratch / "errors.csv", complaints)
        details = audit.fix(errors, production={"text": [text for text, _ in log]}, out=scratch / "fixed").details
        redrawn = _redrawn(audit, log)
        labels = 0
        for _ in range(_ROUNDS[case.kind]):
            if details["review"]:
                sheet = [(row["row"], log[int(row["row"]) - 1][1]) for row in read(Path(details["review"]))]
                labels += len(sheet)
                reviewed = write(scratch / "reviewed.csv", sheet, ("row", "label"))
                details = audit.fix(reviewed=reviewed, out=scratch / "fixed").details
        print(job.name, case.kind, labels, *details["summary"], sep="\n  ", file=sys.stderr)
        gain = loss = 0.0
        if details["path"]:
            change = 1.0 * are_right(loaded(Path(details["path"])), log) - are_right(live, log)
            is_last = np.array([label in ("1", "NO_NODES_DETECTED") for _, label in log])
            gain, loss = change.mean(), -min(change[is_last].mean(), change[~is_last].mean())
    return Run(details["path"] is not None, labels, gain, loss, len(log), *redrawn)


def _redrawn(audit: Any, log: Sequence[Row]) -> tuple[int, int, float, float, Review | None]:
    """Review the open candidate under other orders of its changed rows, 30 labels at a time."""
    job = FixJob.of(audit._project, None, None)
    if job.brief.log is None or not (reviews := standing_reviews(job)):
        return 0, 0, 0.0, 1.0, None
    review = reviews[-1][0]
    wide, taught, _ = job.teaching((), ())
    texts = [text for text, _ in log]
    before, after = ([row["label"] for row in audit.predict(texts, model=name)] for name in (review.live, review.model))
    mended = sum(old != new == label for old, new, (_, label) in zip(before, after, log, strict=True))
    broken = sum(label == old != new for old, new, (_, label) in zip(before, after, log, strict=True))
    truth = {row_key(row): row[1] for row in log}
    proven, covered = [], []
    for order in range(1, _ORDERS + 1):
        changes, queue = line_up_review(job.brief.log, wide.workspace.corpus, taught, (before, after), {}, order)
        if label := changes.label_in_doubt(review.goal.tolerance):
            queue = with_kept_rows(queue, job.brief.log, (before, after), label, {})
        sample = _reviewed(replace(review, changes=changes, queue=queue), truth, _MOST_LABELS)
        traffic = sample.traffic()
        proven.append(sample.is_gain_proven)
        covered += [
            traffic.mended.low <= mended <= traffic.mended.high,
            traffic.broken.low <= broken <= traffic.broken.high,
        ]
    return mended, broken, float(np.mean(proven)), float(np.mean(covered)), review


def _reviewed(review: Review, truth: dict[str, str], most: int, at_a_time: int = FIRST_LABELS) -> Any:
    labels: dict[str, str] = {}
    while len(labels) < most and review.wants_labels(labels):
        labels |= {row.key: truth[row.key] for row in review.unlabelled(labels)[:at_a_time]}
    return review.sample(labels)


def false_passes(review: Review) -> float:
    """Return how often one of several candidates in turn passes, if each mends and breaks rows at even odds.

    The count is looked at after every label, as in the app.
    """
    rng, passes = random.Random(0), 0
    for _ in range(_NULL_ORDERS):
        for earlier in range(_CANDIDATES_OF_A_NULL):
            truth = {row.key: rng.choice((row.before, row.after)) for row in review.queue}
            candidate = replace(review, luck=luck_of_review(earlier, LUCK))
            if _reviewed(candidate, truth, len(review.queue), at_a_time=1).is_gain_proven:
                passes += 1
                break
    return passes / _NULL_ORDERS


def random_labels_for(runs: Sequence[Run], power: float) -> str:
    """Return how many rows drawn from the whole log would prove those gains as often, by one sign test at 5%."""
    rng = np.random.default_rng(0)
    for size in _RANDOM_LABELS:
        passes = []
        for it in runs:
            kinds = [it.mended, it.broken, it.rows - it.mended - it.broken]
            mended, broken, _ = rng.multivariate_hypergeometric(kinds, min(size, it.rows), 2_000).T
            passes.append((binom.sf(mended - 1, mended + broken, 0.5) <= LUCK).mean())
        if np.mean(passes) >= power:
            return f"{min(size, max(it.rows for it in runs)):,}"
    return "more than the log has"


def _mean(values: Sequence[float], form: str = ".0%") -> str:
    return format(np.mean(values), form) if len(values) else "–"


def _line(name: str, kind: str, runs: Sequence[Run]) -> list[object]:
    gaining = [it for it in runs if it.mended > it.broken]
    others = [it for it in runs if it.mended <= it.broken]
    fixed = [it for it in runs if it.is_fixed]
    power = float(np.mean([it.proven for it in gaining])) if gaining else 0.0
    return [
        name,
        kind,
        f"{len(gaining)} of {len(runs)}",
        _mean([it.mended / (it.mended + it.broken) for it in gaining]),
        _mean([it.proven for it in gaining]),
        random_labels_for(gaining, power) if gaining else "–",
        _mean([it.proven for it in others], ".1%"),
        _mean([it.covered for it in runs if it.review]),
        f"{len(fixed)}, of which {sum(it.gain > 0 for it in fixed)} gain",
        _mean([it.labels for it in fixed], ".0f"),
        _mean([100 * it.gain for it in fixed], "+.1f"),
        f"{100 * max(it.loss for it in fixed):.0f}" if fixed else "–",
    ]


def main() -> None:
    warnings.simplefilter("ignore")
    every: list[Run] = []

    def lines() -> Iterator[list[object]]:
        for kind in sys.argv[1:] or _RUNS:
            for job in JOBS:
                runs = [run(job, Case(job.corpus, kind), draw) for draw in range(_RUNS[kind])]  # type: ignore[arg-type]
                every.extend(runs)
                yield _line(job.name, kind, runs)
        yield _line("All", "", every)

    columns = ["Log", "Model", "First candidates that gain", "Their share mended", "Proven within 60 labels"]
    columns += ["Random labels for that", "The others pass", "Ranges hold", "Runs Fixed", "Their labels"]
    print_table("Reviews", [*columns, "Their gain", "Their worst loss"], lines())
    largest = max((it.review for it in every if it.review), key=lambda review: len(review.queue))
    share = false_passes(largest)
    print(f"\nOf {_CANDIDATES_OF_A_NULL} candidates in turn that are no better, one passes in {share:.1%}.")


if __name__ == "__main__":
    main()
