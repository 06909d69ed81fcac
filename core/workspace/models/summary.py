"""What an audit says of a model: its accuracy, and whatever makes that figure misleading."""

from dataclasses import asdict
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.task import Task
from despur.core.display import listed, percent
from despur.core.errors import Option, warn
from despur.core.explain.suspects import usual_suspects
from despur.core.find.bag_model import usual_accuracy_if_learned
from despur.core.models.pretrained_heads import OpenHead
from despur.core.proof.metrics.figures import accuracy, is_at_chance, macro_f1

from .store import ModelStore

_NEARLY_CONSTANT = 0.95


def summary_of(models: ModelStore, name: str) -> dict[str, Any]:
    found = dict(models.workspace.cache.json(f"{models.key(name)}-summary.json", lambda: _summary(models, name)))
    if found.get("at_chance") and not found.get("nearly_constant"):
        warn(
            f"{found['name']} is no better than chance on these rows (accuracy {percent(found['accuracy'])}). If its "
            f"outputs are not in the order {listed(models.workspace.corpus.classes)}, or are named otherwise, "
            "pair them with ",
            Option("label_map"),
            ".",
        )
    if usual := found.get("probably_trained_on"):
        warn(
            f"{found['name']} was probably trained on the rows that it is scored on: it gets "
            f"{percent(found['accuracy'], 0)} right, where a model of words that has not seen them gets "
            f"{percent(usual, 0)}. For a true figure, give rows that it never saw with ",
            Option("test"),
            ".",
        )
    return found


def _summary(models: ModelStore, name: str) -> dict[str, Any]:
    corpus, facts, analysis = models.workspace.corpus, models.facts(name), models.analysis(name)
    is_theirs, predictions = facts["pretrained"], analysis.predictions
    rows = np.arange(len(corpus)) if is_theirs and not models.workspace.settings.has_test_file else corpus.test
    rows = rows[analysis.answered[rows]]
    if (is_theirs or facts.get("other_labels")) and isinstance(head := models.get(name).head, OpenHead):
        predictions = head.decide(analysis.logits)
        facts = facts | {"rows_of_other_labels": int(head.says_other(analysis.logits[rows]).sum())}
    task, said = corpus.task.take(rows), predictions[rows]
    found = {
        "id": name,
        "name": models.spec(name).name,
        **{key: value for key, value in facts.items() if key not in ("classes", "loss", "row_tokens", "reply_format")},
        "accuracy": accuracy(task, said),
        "macro_f1": macro_f1(task, said),
        "scored_rows": len(rows),
        "explained_rows": int(analysis.explained.sum()),
        "at_chance": False,
        "probably_trained_on": None,
    }
    if not is_theirs:
        return found
    model = models.get(name)
    return (
        found
        | model.remarks(corpus.rows)
        | (
            {
                "at_chance": is_at_chance(task, said),
                "probably_trained_on": usual_accuracy_if_learned(corpus, predictions, rows),
                "nearly_constant": _constant(task, said),
                "suspects": [asdict(it) for it in usual_suspects(model, corpus, analysis, models.workspace.progress)],
            }
            if len(rows)
            else {}
        )
    )


def _constant(task: Task, said: Array) -> dict[str, Any] | None:
    """The answer that it gives to nearly every row, though far fewer rows have that label."""
    answers, counts = np.unique(said, return_counts=True)
    answer, share = int(answers[counts.argmax()]), counts.max() / len(said)
    is_odd = share >= _NEARLY_CONSTANT and task.is_right(np.full(len(said), answer)).mean() < share - 0.1
    return {"label": task.named(answer), "share": float(share)} if is_odd and 0 <= answer < len(task.names) else None
