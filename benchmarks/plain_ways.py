"""What a team would do with its new rows without despur. Each way's settings are chosen on a draw of their own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from .cases import Case, Row
from .team_models import Scores, TeamModel, live_folder, loaded, trained

# The draw on which settings are chosen. No figure is reported from it.
TUNING_DRAW = 100
ALONE = "tuned on the new rows"
REPLAY = "tuned with replay"
RETRAINED = "retrained"
Setting = tuple[float, ...]
# For tuning, the steps and the learning rate. For retraining, the new rows' share of the corpus, once repeated.
_SETTINGS: dict[tuple[str, str], list[Setting]] = {
    ("minilm", ALONE): [(50, 2e-5), (50, 1e-4)],
    ("minilm", REPLAY): [(100, 5e-5), (100, 2e-4)],
    # Retraining a transformer is slow, so this was set once: it beat plain appending on civil's tuning draw.
    ("minilm", RETRAINED): [(0.15,)],
    ("tfidf", ALONE): [(50, 1), (50, 5), (200, 5)],
    ("tfidf", REPLAY): [(200, 1), (200, 5), (600, 5)],
    ("tfidf", RETRAINED): [(0,), (0.15,), (0.5,)],
}
ABSENT = -30.0
"""The log-probability of a label that a model lacks."""


@dataclass(frozen=True)
class Answers:
    """A model's scores for the fresh traffic and for the corpus's unseen rows, with a column for every label."""

    traffic: Scores
    corpus: Scores

    @classmethod
    def of(cls, model: TeamModel, case: Case, fresh: Sequence[Row]) -> Self:
        """Score the rows with a model. A label that it lacks gets `ABSENT`."""
        labels = labels_of(case)
        scores = np.full((len(fresh) + len(case.split.unseen), len(labels)), ABSENT, np.float32)
        texts = [text for text, _ in (*fresh, *case.split.unseen)]
        scores[:, [labels.index(label) for label in model.labels]] = model.scores(texts)
        return cls(scores[: len(fresh)], scores[len(fresh) :])


@cache
def labels_of(case: Case) -> list[str]:
    """Return the labels of a case. The last is the one that is flagged, or else the one that the corpus lacks."""
    known = sorted({label for _, label in case.split.train})
    return known + sorted({label for _, label in case.traffic(0, 0)[1]} - set(known))


def codes_of(case: Case, rows: Sequence[Row]) -> Any:
    """Return an array of each row's label, as its place in `labels_of`."""
    labels = labels_of(case)
    return np.array([labels.index(label) for _, label in rows])


def fresh_codes(case: Case, draw: int) -> Any:
    """Return the label codes of a draw's fresh traffic."""
    _, fresh = case.traffic(draw, 0)
    return codes_of(case, fresh)


def auc_of(scores: Scores, codes: Any) -> float:
    """Return the mean AUC of each label against the rest."""
    if scores.shape[1] == 2:
        return float(roc_auc_score(codes, scores[:, 1] - scores[:, 0]))
    probabilities = softmax(scores.astype(np.float64), axis=1)
    return float(np.mean([roc_auc_score(codes == code, probabilities[:, code]) for code in np.unique(codes)]))


def stored(path: Path, make: Callable[[], Answers]) -> Answers:
    """Return answers from a file, which is made if it is not there yet."""
    if not path.exists():
        answers = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, traffic=answers.traffic, corpus=answers.corpus)
    with np.load(path) as arrays:
        return Answers(arrays["traffic"], arrays["corpus"])


def live_answers(case: Case, draw: int, scratch: Path) -> Answers:
    """Return the answers of the case's live model, before any repair."""
    fresh = case.traffic(draw, 0)[1]
    path = scratch / case.name / f"live-{draw}.npz"
    return stored(path, lambda: Answers.of(loaded(live_folder(case, scratch)), case, fresh))


def plain_answers(case: Case, way: str, draw: int, size: int, scratch: Path) -> Answers:
    """Return the answers of a way under the setting that did best on the tuning draw."""
    codes = fresh_codes(case, TUNING_DRAW)

    def merit(setting: Setting) -> float:
        scores = _answers(case, way, setting, TUNING_DRAW, 200, scratch).traffic
        return auc_of(scores, codes) + float((scores.argmax(axis=1) == codes).mean())

    settings = _SETTINGS[case.kind, way]
    best_setting = max(settings, key=merit) if len(settings) > 1 else settings[0]
    return _answers(case, way, best_setting, draw, size, scratch)


def _answers(case: Case, way: str, setting: Setting, draw: int, size: int, scratch: Path) -> Answers:
    """Return the answers of a way under one setting. The model is trained only if they are not stored yet."""
    given, fresh = case.traffic(draw, size)
    train = case.split.train

    def make() -> Answers:
        """Retrain or tune the model, and score it."""
        if way == RETRAINED:
            [share] = setting
            repeats = int(np.clip(round(share * len(train) / size), 1, 10))
            return Answers.of(trained(case, train + given * repeats), case, fresh)
        live = loaded(live_folder(case, scratch))
        steps, rate = setting
        replayed = train if way == REPLAY else []
        return Answers.of(live.tuned(given, replayed, int(steps), rate), case, fresh)

    name = "-".join(map(str, (way.replace(" ", "-"), *setting, draw, size)))
    return stored(scratch / case.name / f"{name}.npz", make)
