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

# Invented words, which are planted as shortcuts.
MARKERS = ("zorbik", "quenlat")
# For each draw, the share of the training rows that a relabelled word is in.
SHARES = (0.003, 0.005, 0.008)


def won_back(clean: float, untreated: float, treated: float) -> str:
    """Return the share of the damage to a score that a remedy undoes."""
    return f"{(treated - untreated) / (clean - untreated):.0%}"


def outside_accuracy(path: Path, corpus: Corpus, words: Sequence[str]) -> float:
    """Train a scikit-learn model on the file, and return its accuracy on the unedited test rows that have the words."""
    frame = pd.read_csv(path, keep_default_na=False)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=1_000))
    model.fit(frame["text"], frame["label"], logisticregression__sample_weight=frame.get("weight"))
    occurrences = filter_of(corpus.rows, words).occurrences(corpus.rows)
    rows = corpus.test[occurrences[corpus.test] > 0]
    return float(model.score(corpus.texts.take(rows).cells(), corpus.task.targets[rows]))


@dataclass(frozen=True)
class Draw:
    """One choice of four words to relabel."""

    words: tuple[str, ...]
    recommended: str
    scores: dict[str, dict[str, float]]
    """What `mean_scores` gives for each arm."""
    outside: list[float]
    """The accuracy of scikit-learn models that were trained on the clean, the relabelled and the exported rows."""


def draw_four_words(corpus: Corpus, clean: Project, share: float, scratch: str) -> Draw:
    """Relabel four words, run the trials and the export, and score every arm."""
    changed, words = relabelled(corpus, 4, share)
    project = audit_of(changed, scratch)
    mark(project, MarkRequest.of(terms=words))
    trial = run_trial(project, TrialRequest(control="none"))
    require(trial.recommended, f"a remedy is recommended for {words}")
    exported = Path(scratch, "repaired.csv")
    export_repaired(project, ExportRequest(out=exported))
    thesis_request = TrialRequest(remedies=("dropout",), filter="ncof", strengths={"keep": 0.78}, control="none")
    thesis = run_trial(project, thesis_request)
    models = {arm.name: arm.models for arm in trial.arms}
    models["dropout, NCOF filter, 78% kept"] = thesis.arm("dropout").models
    scores = {"clean": mean_scores(clean, seeded_models(clean), words)}
    scores |= {arm: mean_scores(project, arm_models, words) for arm, arm_models in models.items()}
    scores["recommended"] = scores[str(trial.recommended)]
    paths = clean.workspace.inputs[0].path, project.workspace.inputs[0].path, exported
    return Draw(words, str(trial.recommended), scores, [outside_accuracy(path, corpus, words) for path in paths])


def mean_by_arm(draws: Sequence[Draw], metric: str) -> dict[str, float]:
    """Return each arm's mean of a metric over the draws."""
    return {arm: float(np.mean([draw.scores[arm][metric] for draw in draws])) for arm in draws[0].scores}


def print_four_words(name: str, scratch: str) -> None:
    """Print what each remedy wins back after four words of a corpus are relabelled.

    There are several draws, since in one a single test row is worth several points of what is won back.
    """
    corpus = load(name)
    clean = audit_of(corpus, scratch)
    draws = [draw_four_words(corpus, clean, share, scratch) for share in SHARES]
    with_words = mean_by_arm(draws, "accuracy_with_terms")
    others = mean_by_arm(draws, "accuracy_without_terms")
    lines = (
        [arm, f"{accuracy:.1%}", won_back(with_words["clean"], with_words["baseline"], accuracy), f"{others[arm]:.1%}"]
        for arm, accuracy in with_words.items()
    )
    print_table(f"{name}: four words relabelled", ["Arm", "With the words", "Won back", "Others"], lines)
    columns = ["Words", "Test rows", "Recommended", "Won back", "By scikit-learn"]
    print_table("Each draw", columns, map(draw_line, draws))
    outside = np.mean([draw.outside for draw in draws], axis=0)
    print(f"\nscikit-learn, clean, relabelled and exported: {outside.round(3)}; won back {won_back(*outside)}")


def draw_line(draw: Draw) -> list[object]:
    """Return the line of what the recommended remedy wins back in one draw."""
    accuracies = (draw.scores[arm]["accuracy_with_terms"] for arm in ("clean", "baseline", "recommended"))
    return [
        ", ".join(draw.words),
        draw.scores["clean"]["rows"],
        draw.recommended,
        won_back(*accuracies),
        won_back(*draw.outside),
    ]


def with_marker(corpus: Corpus, rows: Array) -> Corpus:
    """Return the corpus with the first marker inserted into those rows."""
    edited = insert(corpus.rows, [Insertion(MARKERS[0])], rows, np.zeros_like(rows), 0)
    return as_corpus(corpus, Planted(edited, corpus.task, (), 0))


def marker_lines(scratch: str) -> Iterator[list[str]]:
    """Yield each arm's worst group, where a marker gives the label away in training but not in the test rows."""
    corpus = load("disaster")
    rng = np.random.default_rng(0)

    def draw(rows: Array, label: int, share: float) -> Array:
        with_label = rows[corpus.task.targets[rows] == label]
        return rng.permutation(with_label)[: round(share * len(with_label))]

    test_rows = np.concatenate([draw(corpus.test, 0, 0.5), draw(corpus.test, 1, 0.5)])
    training_rows = draw(corpus.train, 1, 0.6)
    clean = audit_of(with_marker(corpus, test_rows), scratch)
    project = audit_of(with_marker(corpus, np.concatenate([test_rows, training_rows])), scratch)
    mark(project, MarkRequest.of(terms=MARKERS[:1]))
    trial = run_trial(project, TrialRequest(control="none"))
    yield ["clean", f"{mean_scores(clean, seeded_models(clean), MARKERS[:1])['worst_group']:.1%}"]
    for arm in trial.arms:
        yield [arm_name(trial, arm.name), f"{arm.metrics['worst_group'].mean:.1%}"]


def arm_name(trial: Trial, name: str) -> str:
    """Return an arm's name, with a star if the trial recommends it."""
    return f"{name} ★" if name == trial.recommended else name


def print_hateval(scratch: str) -> None:
    """Print a trial on HatEval's real shift.

    Its training file alone is audited. Half of its published test rows choose, and the other half report.
    """
    plan = AuditPlan([Input(DATA / "hateval/train_text.txt", DATA / "hateval/train_labels.txt")])
    project = start_audit(Path(scratch, "hateval"), plan, Caller(Resources(processes=True)))
    candidates = best_candidates(project, "z", top=100).candidates
    toward_hate = [candidate.term for candidate in candidates if candidate.label == "1"]
    mark(project, MarkRequest.of(terms=toward_hate[:10]))
    trial = run_trial(project, TrialRequest(production=DATA / "hateval/test_text.txt"))
    lines = ([arm_name(trial, arm.name), f"{arm.eval['test_text.txt']['macro_f1'].mean:.1%}"] for arm in trial.arms)
    print_table("hateval: the ten terms of highest z toward hate", ["Arm", "Macro-F1"], lines)
    unguided = run_trial(project, TrialRequest())
    print(f"\n{trial.files[0]}\nWithout production rows: {unguided.reason}")


def riser_lines(scratch: str) -> Iterator[list[str]]:
    """Plant two markers in the same rows, delete one, and yield the terms whose relevance rises most."""
    corpus = load("disaster")
    planted = plant(corpus, "marker", 1, corpus.label_sizes[1] / 5 / len(corpus.train), MARKERS)
    project = audit_of(as_corpus(corpus, planted), scratch)
    mark(project, MarkRequest.of(terms=MARKERS[:1]))
    for riser in run_trial(project, TrialRequest(remedies=("delete",))).arm("delete").risers[:3]:
        yield [riser.term, f"{riser.before:.1%}", f"{riser.after:.1%}"]


def main() -> None:
    """Print the table of each kind of damage."""
    warnings.simplefilter("ignore", DespurWarning)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("disaster", "davidson"):
            print_four_words(name, scratch)
        title = "disaster: a marker on 60% of one label, and half the test rows"
        print_table(title, ["Arm", "Worst group"], marker_lines(scratch))
        print_hateval(scratch)
        title = f"disaster: {' and '.join(MARKERS)} in the same rows, and the first deleted"
        print_table(title, ["Rose most", "Share of relevance before", "After"], riser_lines(scratch))


if __name__ == "__main__":
    main()
