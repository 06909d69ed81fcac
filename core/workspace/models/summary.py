"""What an audit says of a model: its accuracy, and whatever makes that figure misleading."""

from dataclasses import asdict
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.task import Task
from despur.core.display import listed, percent
from despur.core.errors import Option, warn
from despur.core.explain.suspects import usual_suspects
from despur.core.find.bag_model import accuracy_if_memorised
from despur.core.models.pretrained_heads import OpenHead
from despur.core.models.summary import ConstantAnswer, ModelSummary
from despur.core.proof.metrics.figures import accuracy, is_at_chance, macro_f1

from .store import ModelStore

# A model is nearly constant if it gives one answer to this share of the rows or more,
_CONSTANT_SHARE = 0.95
# and that share exceeds the label's true share by more than this. A skewed corpus alone is no fault of the model.
_CONSTANT_EXCESS = 0.1
_FACTS_NOT_SHOWN = ("classes", "loss", "row_tokens", "reply_format")


def summary_of(models: ModelStore, model_id: str) -> ModelSummary:
    """Return a model's facts and scores, and warn if it is at chance or seems to have learned the rows."""
    file_name = f"{models.key(model_id)}-summary.json"
    summary: ModelSummary = models.workspace.cache.json(file_name, lambda: _compute_summary(models, model_id))
    if summary.get("at_chance") and not summary.get("nearly_constant"):
        warn(
            f"{summary['name']} is no better than chance on these rows (accuracy {percent(summary['accuracy'])}). If "
            f"its outputs are not in the order {listed(models.workspace.corpus.classes)}, or are named otherwise, "
            "pair them with ",
            Option("label_map"),
            ".",
        )
    if usual_accuracy := summary.get("probably_trained_on"):
        warn(
            f"{summary['name']} was probably trained on the rows that it is scored on: it gets "
            f"{percent(summary['accuracy'], 0)} right, where a model of words that has not seen them gets "
            f"{percent(usual_accuracy, 0)}. For a true figure, give rows that it never saw with ",
            Option("test"),
            ".",
        )
    return summary


def _compute_summary(models: ModelStore, model_id: str) -> dict[str, Any]:
    """Score a model on the test rows. One that came trained is scored on all rows, unless a test file was given."""
    workspace = models.workspace
    corpus = workspace.corpus
    facts = models.facts(model_id)
    analysis = models.analysis(model_id)
    is_pretrained = facts["pretrained"]
    rows = np.arange(len(corpus)) if is_pretrained and not workspace.settings.has_test_file else corpus.test
    rows = rows[analysis.answered[rows]]

    predictions = analysis.predictions
    if is_pretrained or facts.get("other_labels"):
        head = models.get(model_id).head
        if isinstance(head, OpenHead):
            predictions = head.decide(analysis.logits)
            facts = facts | {"rows_of_other_labels": int(head.says_other(analysis.logits[rows]).sum())}

    task = corpus.task.take(rows)
    scored_predictions = predictions[rows]
    summary = {
        "id": model_id,
        "name": models.spec(model_id).name,
        **{name: value for name, value in facts.items() if name not in _FACTS_NOT_SHOWN},
        "accuracy": accuracy(task, scored_predictions),
        "macro_f1": macro_f1(task, scored_predictions),
        "scored_rows": len(rows),
        "explained_rows": int(analysis.explained.sum()),
        "at_chance": False,
        "probably_trained_on": None,
    }
    if not is_pretrained:
        return summary

    model = models.get(model_id)
    summary |= model.remarks(corpus.rows)
    if len(rows):
        summary["at_chance"] = is_at_chance(task, scored_predictions)
        summary["probably_trained_on"] = accuracy_if_memorised(corpus, predictions, rows)
        summary["nearly_constant"] = _nearly_constant_answer(task, scored_predictions)
        suspects = usual_suspects(model, corpus, analysis, workspace.progress)
        summary["suspects"] = [asdict(suspect) for suspect in suspects]
    return summary


def _nearly_constant_answer(task: Task, predictions: Array) -> ConstantAnswer | None:
    """Return the label that nearly every row is given, with its share, if far fewer rows truly have it."""
    answers, counts = np.unique(predictions, return_counts=True)
    commonest = int(answers[counts.argmax()])
    share = counts.max() / len(predictions)
    if share < _CONSTANT_SHARE:
        return None
    true_share = task.is_right(np.full(len(predictions), commonest)).mean()
    if true_share < share - _CONSTANT_EXCESS and 0 <= commonest < len(task.names):
        return {"label": task.named(commonest), "share": float(share)}
    return None
