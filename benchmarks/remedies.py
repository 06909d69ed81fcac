"""Whether the recommended remedy repairs known damage. Every figure is on test rows."""

import tempfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from despur.core.arrays import Array
from despur.core.commands.audit.start import AuditPlan, start_audit
from despur.core.commands.export.repaired import export_repaired
from despur.core.commands.export.request import ExportRequest
from despur.core.commands.mark import MarkRequest, mark
from despur.core.commands.scan.ranking import best_candidates
from despur.core.commands.trial.command import run_trial
from despur.core.commands.trial.request import TrialRequest
from despur.core.compute.resources import Resources
from despur.core.corpus.corpus import Corpus
from despur.core.errors import DespurWarning
from despur.core.files.options import Input
from despur.core.repair.trial.planting import Planted, as_corpus, plant
from despur.core.repair.trial.results import Trial
from despur.core.terms.edits import insert
from despur.core.terms.filter import filter_of
from despur.core.terms.spans import Insertion
from despur.core.workspace.project import Caller, Project

from .audits import audit_of, mean_scores, relabelled, seeded_models
from .corpora import DATA, load
from .measuring import print_table, require

MARKERS = ("zorbik", "quenlat")
# Of the training rows that each relabelled word is in.
SHARES = (0.003, 0.005, 0.008)


def won_back(*scores: float) -> str:
    clean, untreated, treated = scores
    return f"{(treated - untreated) / (clean - untreated):.0%}"


def outside_accuracy(path: Path, corpus: Corpus, words: Sequence[str]) -> float:
    """Of a scikit-learn model that is trained on the file, on the test rows with the words, which are not edited."""
    frame, rows = (
        pd.read_csv(path, keep_default_na=False),
        corpus.test[filter_of(corpus.rows, words).occurrences(corpus.rows)[corpus.test] > 0],
    )
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=1_000))
    model.fit(frame["text"], frame["label"], logisticregression__sample_weight=frame.get("weight"))
    return float(model.score(corpus.texts.take(rows).cells(), corpus.task.targets[rows]))


@dataclass(frozen=True)
class Draw:
    """One choice of four words to relabel."""

    words: tuple[str, ...]
    recommended: str
    scores: dict[str, dict[str, float]]
    outside: list[float]
    """Trained on the clean, the relabelled and the exported rows."""


def draw_four_words(corpus: Corpus, clean: Project, share: float, scratch: str) -> Draw:
    changed, words = relabelled(corpus, 4, share)
    audit = audit_of(changed, scratch)
    mark(audit, MarkRequest.of(terms=words))
    trial = run_trial(audit, TrialRequest(control="none"))
    require(trial.recommended, f"a remedy is recommended for {words}")
    exported = Path(scratch, "repaired.csv")
    export_repaired(audit, ExportRequest(out=exported))
    thesis = run_trial(
        audit, TrialRequest(remedies=("dropout",), filter="ncof", strengths={"keep": 0.78}, control="none")
    )
    models = {arm.name: arm.models for arm in trial.arms}
    models["dropout, NCOF filter, 78% kept"] = thesis.arm("dropout").models
    scores = {"clean": mean_scores(clean, seeded_models(clean), words)}
    scores |= {arm: mean_scores(audit, own, words) for arm, own in models.items()}
    scores["recommended"] = scores[str(trial.recommended)]
    paths = clean.workspace.inputs[0].path, audit.workspace.inputs[0].path, exported
    return Draw(words, str(trial.recommended), scores, [outside_accuracy(path, corpus, words) for path in paths])


def four_words(name: str, scratch: str) -> None:
    """Several draws, since in one a single test row is worth several points of what is won back."""
    corpus = load(name)
    clean = audit_of(corpus, scratch)
    draws = [draw_four_words(corpus, clean, share, scratch) for share in SHARES]
    with_words, others = (
        {arm: float(np.mean([own.scores[arm][metric] for own in draws])) for arm in draws[0].scores}
        for metric in ("accuracy_with_terms", "accuracy_without_terms")
    )
    rows = (
        [arm, f"{own:.1%}", won_back(with_words["clean"], with_words["baseline"], own), f"{others[arm]:.1%}"]
        for arm, own in with_words.items()
    )
    print_table(f"{name}: four words relabelled", ["Arm", "With the words", "Won back", "Others"], rows)
    columns = ["Words", "Test rows", "Recommended", "Won back", "By scikit-learn"]
    print_table("Each draw", columns, map(draw_line, draws))
    outside = np.mean([own.outside for own in draws], axis=0)
    print(f"\nscikit-learn, clean, relabelled and exported: {outside.round(3)}; won back {won_back(*outside)}")


def draw_line(draw: Draw) -> list[object]:
    ends = (draw.scores[arm]["accuracy_with_terms"] for arm in ("clean", "baseline", "recommended"))
    return [
        ", ".join(draw.words),
        draw.scores["clean"]["rows"],
        draw.recommended,
        won_back(*ends),
        won_back(*draw.outside),
    ]


def with_marker(corpus: Corpus, rows: Array) -> Corpus:
    return as_corpus(
        corpus, Planted(insert(corpus.rows, [Insertion(MARKERS[0])], rows, rows * 0, 0), corpus.task, (), 0)
    )


def marker(scratch: str) -> Iterator[list[str]]:
    corpus, rng = load("disaster"), np.random.default_rng(0)
    pools = [(corpus.test, 0, 0.5), (corpus.test, 1, 0.5), (corpus.train, 1, 0.6)]
    drawn = [
        rng.permutation(own := rows[corpus.task.targets[rows] == label])[: round(share * len(own))]
        for rows, label, share in pools
    ]
    clean, audit = (audit_of(with_marker(corpus, np.concatenate(parts)), scratch) for parts in (drawn[:2], drawn))
    mark(audit, MarkRequest.of(terms=MARKERS[:1]))
    trial = run_trial(audit, TrialRequest(control="none"))
    yield ["clean", f"{mean_scores(clean, seeded_models(clean), MARKERS[:1])['worst_group']:.1%}"]
    yield from arm_lines(trial, "worst_group")


def arm_name(trial: Trial, name: str) -> str:
    return name + " ★" * (name == trial.recommended)


def arm_lines(trial: Trial, metric: str) -> Iterator[list[str]]:
    return ([arm_name(trial, arm.name), f"{arm.metrics[metric].mean:.1%}"] for arm in trial.arms)


def hateval(scratch: str) -> None:
    """Its training file alone is audited. Half of its published test rows choose, and the other half report."""
    request = AuditPlan([Input(DATA / "hateval/train_text.txt", DATA / "hateval/train_labels.txt")])
    audit = start_audit(Path(scratch, "hateval"), request, Caller(Resources(processes=True)))
    mark(
        audit,
        MarkRequest.of(
            terms=[own.term for own in best_candidates(audit, "z", top=100).candidates if own.label == "1"][:10]
        ),
    )
    trial = run_trial(audit, TrialRequest(production=DATA / "hateval/test_text.txt"))
    rows = ([arm_name(trial, arm.name), f"{arm.eval['test_text.txt']['macro_f1'].mean:.1%}"] for arm in trial.arms)
    print_table("hateval: the ten terms of highest z toward hate", ["Arm", "Macro-F1"], rows)
    unguided = run_trial(audit, TrialRequest())
    print(f"\n{trial.files[0]}\nWithout production rows: {unguided.reason}")


def two_markers(scratch: str) -> Iterator[list[str]]:
    corpus = load("disaster")
    planted = plant(corpus, "marker", 1, corpus.label_sizes[1] / 5 / len(corpus.train), MARKERS)
    audit = audit_of(as_corpus(corpus, planted), scratch)
    mark(audit, MarkRequest.of(terms=MARKERS[:1]))
    for riser in run_trial(audit, TrialRequest(remedies=("delete",))).arm("delete").risers[:3]:
        yield [riser.term, f"{riser.before:.1%}", f"{riser.after:.1%}"]


def main() -> None:
    warnings.simplefilter("ignore", DespurWarning)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("disaster", "davidson"):
            four_words(name, scratch)
        print_table(
            "disaster: a marker on 60% of one label, and half the test rows", ["Arm", "Worst group"], marker(scratch)
        )
        hateval(scratch)
        title = f"disaster: {' and '.join(MARKERS)} in the same rows, and the first deleted"
        print_table(title, ["Rose most", "Share of relevance before", "After"], two_markers(scratch))


if __name__ == "__main__":
    main()
