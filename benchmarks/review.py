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

import numpy as np
from scipy.stats import binom

import despur
from despur.core.commands.fix.job import FixJob
from despur.core.commands.fix.request import FixRequest
from despur.core.commands.fix.review_start import answers_to_the_log
from despur.core.commands.fix.standing_reviews import standing_reviews
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import record_texts
from despur.core.proof.review.sample import FIRST_LABELS, ReviewedSample
from despur.core.proof.review.sign_test import luck_of_review
from despur.core.proof.tallies import LUCK
from despur.core.repair.fix.line_up import LineUp
from despur.core.repair.fix.review import Review, row_key

from .cases import SCRATCH, Case, Row, read, traffic_of, write
from .corpora import DATA
from .measuring import print_table
from .patches import are_right, audit_of, wrong_rows
from .team_models import TeamModel, live_folder, loaded

# The runs of each job, by the kind of model.
_RUNS = {"tfidf": 6, "minilm": 1}
# A transformer takes minutes for each candidate, so only its first is reviewed.
_ROUNDS = {"tfidf": 4, "minilm": 0}
# The random orders under which a real candidate is reviewed again, and a candidate that is no better.
_ORDERS = 40
_NULL_ORDERS = 1_000
# A redrawn review stops after this many labels.
_MOST_LABELS = 60
# How many candidates that are no better are reviewed in turn.
_CANDIDATES_OF_A_NULL = 4
# The sizes of plain random samples that a review is compared with.
_RANDOM_LABELS = (100, 200, 400, 800, 1_600, 3_200, 6_400)
# The log that is made of kennedy's posts has so many rows, and this share of them is hateful.
_KENNEDY_ROWS = 5_000
_HATE_SHARE = 0.04


@dataclass(frozen=True)
class Job:
    """A corpus, and the traffic from which its complaints and its log are drawn."""

    name: str
    corpus: str
    only_false_alarms: bool = True
    """Whether the users complain only of harmless rows that were flagged."""

    def traffic(self) -> list[Row]:
        """Return all the labelled rows of the traffic."""
        if self.name != "kennedy":
            return traffic_of(self.corpus)
        posts = [(row["text"], row["label"]) for row in read(DATA / "kennedy/posts.csv")]
        hateful = [(text, label) for text, label in posts if label == "1"]
        others = [(text, label) for text, label in posts if label == "0"]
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
class FirstCandidate:
    """What a run's first candidate does to the whole log, and how its redrawn reviews end."""

    mended: int
    broken: int
    proven: float
    """The share of the reviews that prove a gain within 60 labels."""
    covered: float
    """The share of the reviews' ranges that hold the true counts."""
    review: Review | None
    """None if `fix` had no candidate to review."""


@dataclass(frozen=True)
class Run:
    """One job from the complaints to a verdict."""

    is_fixed: bool
    labels: int
    """How many rows the sheets asked about."""
    gain: float
    """The accuracy that the saved model gains on the whole log."""
    loss: float
    """The recall that it loses there: of the flagged label, or of all the others together, whichever is more."""
    rows: int
    first: FirstCandidate


def complaints_and_log(job: Job, live: TeamModel, draw: int) -> tuple[list[Row], list[Row]]:
    """Draw 10 to 20 of the live model's errors as complaints. The rest of the traffic is the log."""
    rng = random.Random(draw)
    distinct_rows = {text.strip(): (text.strip(), label) for text, label in job.traffic()}
    traffic = list(distinct_rows.values())
    rng.shuffle(traffic)
    errors = wrong_rows(live, traffic[:400])
    if job.only_false_alarms:
        errors = [(text, label) for text, label in errors if label == "0"]
    complaints = errors[: rng.randint(10, 20)]
    return complaints, [row for row in traffic if row not in complaints]


def run_job(job: Job, case: Case, draw: int) -> Run:
    """Run `fix`, fill in its sheets with the true labels, and score the model that it saves on the whole log."""
    live = loaded(live_folder(case, SCRATCH))
    complaints, log = complaints_and_log(job, live, draw)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        audit = audit_of(case, scratch)
        errors = write(scratch / "errors.csv", complaints)
        details = audit.fix(errors, production={"text": [text for text, _ in log]}, out=scratch / "fixed").details
        first = _first_candidate(audit, log)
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
            saved = loaded(Path(details["path"]))
            changes = are_right(saved, log).astype(float) - are_right(live, log)
            is_flagged = np.array([label in ("1", "NO_NODES_DETECTED") for _, label in log])
            gain = changes.mean()
            loss = -min(changes[is_flagged].mean(), changes[~is_flagged].mean())
    return Run(details["path"] is not None, labels, gain, loss, len(log), first)


def _first_candidate(audit: despur.Audit, log: Sequence[Row]) -> FirstCandidate:
    """Review the open candidate under other orders of its changed rows, 30 labels at a time."""
    job = FixJob.of(audit._project, FixRequest())
    if job.brief.log is None or not (reviews := standing_reviews(job)):
        return FirstCandidate(mended=0, broken=0, proven=0.0, covered=1.0, review=None)
    review = reviews[-1].review
    project, taught, _ = job.teaching((), ())
    corpus = project.workspace.corpus
    rows = Rows.of(record_texts(job.brief.log.records, corpus.texts.fields), corpus.tokens.vocabulary.tokenizer)
    live, candidate = (
        answers_to_the_log(project, project.models.get(model), rows, model) for model in (review.live, review.model)
    )
    line_up = LineUp(job.brief.log, corpus, taught, live, candidate, labels={})
    before, after = live.labels, candidate.labels
    mended = sum(old != new == label for old, new, (_, label) in zip(before, after, log, strict=True))
    broken = sum(label == old != new for old, new, (_, label) in zip(before, after, log, strict=True))
    truth = {row_key(row): row[1] for row in log}
    proven = []
    covered = []
    for order in range(1, _ORDERS + 1):
        changes, queue = line_up.changes_and_queue(review.goal.tolerance, seed=order)
        sample = _reviewed(replace(review, changes=changes, queue=queue), truth, _MOST_LABELS)
        traffic = sample.traffic()
        proven.append(sample.is_gain_proven)
        covered.append(traffic.mended.low <= mended <= traffic.mended.high)
        covered.append(traffic.broken.low <= broken <= traffic.broken.high)
    return FirstCandidate(mended, broken, float(np.mean(proven)), float(np.mean(covered)), review)


def _reviewed(review: Review, truth: dict[str, str], most: int, at_a_time: int = FIRST_LABELS) -> ReviewedSample:
    """Give a review true labels until it wants no more or has `most`, and return its labelled sample."""
    labels: dict[str, str] = {}
    while len(labels) < most and review.wants_labels(labels):
        labels |= {row.key: truth[row.key] for row in review.unlabelled(labels)[:at_a_time]}
    return review.sample(labels)


def false_passes(review: Review) -> float:
    """Return how often one of several candidates in turn passes, if each mends and breaks rows at even odds.

    The count is looked at after every label, as in the app.
    """
    rng = random.Random(0)
    passes = 0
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
        for run in runs:
            kinds = [run.first.mended, run.first.broken, run.rows - run.first.mended - run.first.broken]
            mended, broken, _ = rng.multivariate_hypergeometric(kinds, min(size, run.rows), 2_000).T
            passes.append((binom.sf(mended - 1, mended + broken, 0.5) <= LUCK).mean())
        if np.mean(passes) >= power:
            return f"{min(size, max(run.rows for run in runs)):,}"
    return "more than the log has"


def _mean(values: Sequence[float], form: str = ".0%") -> str:
    return format(np.mean(values), form) if len(values) else "–"


def _line(name: str, kind: str, runs: Sequence[Run]) -> list[object]:
    """Return the table's line for some runs."""
    gaining = [run for run in runs if run.first.mended > run.first.broken]
    others = [run for run in runs if run.first.mended <= run.first.broken]
    fixed = [run for run in runs if run.is_fixed]
    proven = [run.first.proven for run in gaining]
    return [
        name,
        kind,
        f"{len(gaining)} of {len(runs)}",
        _mean([run.first.mended / (run.first.mended + run.first.broken) for run in gaining]),
        _mean(proven),
        random_labels_for(gaining, power=float(np.mean(proven))) if gaining else "–",
        _mean([run.first.proven for run in others], ".1%"),
        _mean([run.first.covered for run in runs if run.first.review]),
        f"{len(fixed)}, of which {sum(run.gain > 0 for run in fixed)} gain",
        _mean([run.labels for run in fixed], ".0f"),
        _mean([100 * run.gain for run in fixed], "+.1f"),
        f"{100 * max(run.loss for run in fixed):.0f}" if fixed else "–",
    ]


def main() -> None:
    """Print a line for each job and kind of model, and then how often a candidate that is no better passes."""
    warnings.simplefilter("ignore")
    all_runs: list[Run] = []

    def lines() -> Iterator[list[object]]:
        """Yield each job's line as soon as it is measured, and keep its runs."""
        for kind in sys.argv[1:] or _RUNS:
            for job in JOBS:
                case = Case(job.corpus, kind)  # type: ignore[arg-type]
                runs = [run_job(job, case, draw) for draw in range(_RUNS[kind])]
                all_runs.extend(runs)
                yield _line(job.name, kind, runs)
        yield _line("All", "", all_runs)

    columns = ["Log", "Model", "First candidates that gain", "Their share mended", "Proven within 60 labels"]
    columns += ["Random labels for that", "The others pass", "Ranges hold", "Runs Fixed", "Their labels"]
    print_table("Reviews", [*columns, "Their gain", "Their worst loss"], lines())
    reviews = [run.first.review for run in all_runs if run.first.review]
    share = false_passes(max(reviews, key=lambda review: len(review.queue)))
    print(f"\nOf {_CANDIDATES_OF_A_NULL} candidates in turn that are no better, one passes in {share:.1%}.")


if __name__ == "__main__":
    main()
