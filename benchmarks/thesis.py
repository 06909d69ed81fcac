"""The experiments of Möller's thesis, on disaster with --preset thesis."""

import tempfile
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import torch

from despur.core.arrays import Array
from despur.core.commands.explain.heat_maps import heat_maps
from despur.core.commands.mark import MarkRequest, mark
from despur.core.commands.trial.command import run_trial
from despur.core.commands.trial.request import TrialRequest
from despur.core.corpus.corpus import Corpus
from despur.core.errors import DespurWarning
from despur.core.models.spec import ModelSpec
from despur.core.repair.trial.results import Trial
from despur.core.terms.parser import term_of
from despur.core.workspace.project import Project

from .audits import audit_of, mean_scores, relabelled, seeded_models
from .contest import Contest
from .corpora import load
from .measuring import print_table
from .peers import PlainTrainer

# The thesis's three ways to choose the words that are dropped.
FILTERS = ("ncof", "tfidf", "lrp")
# The shares of the training rows that dropout keeps.
STRENGTHS = (0.92, 0.87, 0.78)
SPEC = ModelSpec(preset="thesis")


def _accuracy_cell(trial: Trial, metric: str) -> str:
    """Return a metric's mean and standard deviation for each arm."""
    return " / ".join(f"{arm.metrics[metric].mean:.1%} ±{arm.metrics[metric].sd:.1%}" for arm in trial.arms)


def filter_lines(project: Project) -> Iterator[list[object]]:
    """Yield a trial of dropout for each filter and strength, beside the baseline and a random control."""
    for method, keep in product(FILTERS, STRENGTHS):
        request = TrialRequest(remedies=("dropout",), filter=method, strengths={"keep": keep}, control="size")
        trial = run_trial(project, request)
        rows_kept = trial.arms[1].metrics["rows_kept"].mean
        accuracies = [_accuracy_cell(trial, metric) for metric in ("accuracy", "accuracy_with_terms")]
        yield [f"`{method}`", len(trial.terms), f"{rows_kept:.0%}", *accuracies]


def word_line(title: str, project: Project, models: list[str], word: str) -> list[str]:
    """Return the models' mean relevance of a word in the test rows, and their accuracy on those rows and on all."""
    corpus = project.workspace.corpus
    rows = np.intersect1d(corpus.test, term_of(corpus.rows, word).rows(corpus.rows))
    maps = (heat for model in models for heat in heat_maps(project, rows, [word], "1", model=model))
    relevance = np.mean([token.relevance for heat in maps for token in heat.tokens if token.marked])
    scores = mean_scores(project, models, [word])
    return [
        title,
        f"{relevance:+.2f}",
        f"{scores['accuracy_with_terms']:.1%} of {scores['rows']}",
        f"{scores['accuracy']:.1%}",
    ]


def relabelled_word(clean: Project, planted: Project, word: str) -> Iterator[list[str]]:
    """Yield a relabelled word's line for the clean models, the damaged ones, and those of each repair."""
    yield word_line("Clean", clean, seeded_models(clean), word)
    mark(planted, MarkRequest.of(terms=[word]))
    marked = run_trial(planted, TrialRequest(remedies=("dropout", "drop"), control="none"))
    yield word_line("Relabelled", planted, marked.baseline.models, word)
    for method in FILTERS:
        request = TrialRequest(remedies=("dropout",), filter=method, strengths={"keep": STRENGTHS[-1]}, control="none")
        trial = run_trial(planted, request)
        title = f"`dropout`, `{method}` filter, which {'holds' if word in trial.terms else 'misses'} it"
        yield word_line(title, planted, trial.arm("dropout").models, word)
    for remedy in ("dropout", "drop"):
        yield word_line(f"`{remedy}`, the word marked", planted, marked.arm(remedy).models, word)


@torch.no_grad()
def _unpadded_logits(peer: PlainTrainer, rows: Array) -> Array:
    """Return the logit of each row, run alone and without padding."""
    logits = []
    for row in rows:
        length = max(peer.rows.lengths[row], 1)
        logits.append(peer.network(peer.rows.ids[None, row, :length]).item())
    return np.array(logits)


def padding_lines(corpus: Corpus) -> Iterator[list[object]]:
    """Train the padded network, and yield how its answers on the test rows differ with padding and without.

    It learns a vector for padding, as Keras does.
    """
    contest = Contest(corpus, "thesis")
    labels = corpus.task.targets[corpus.test]
    for seed in range(3):
        peer = contest.peer(bucketed=False)
        peer.network[0].padding_idx = None  # type: ignore[assignment]
        torch.manual_seed(seed)
        for epoch in range(2):
            peer.train(contest.order(2 * seed + epoch))
        padded = peer.logits()[corpus.test]
        bare = _unpadded_logits(peer, corpus.test)
        turn_negative = ((padded < 0) & (bare > 0)).mean()
        turn_positive = ((padded > 0) & (bare < 0)).mean()
        accuracies = " / ".join(f"{((logits > 0) == labels).mean():.1%}" for logits in (padded, bare))
        yield [seed, f"{(padded - bare).mean():+.3f}", f"{turn_negative:.1%}", f"{turn_positive:.1%}", accuracies]


def main() -> None:
    """Print the tables of the filters, of a relabelled word, and of padding."""
    warnings.simplefilter("ignore", DespurWarning)
    corpus = load("disaster", style="thesis")
    changed, [word] = relabelled(corpus, 1, 0.01)
    with tempfile.TemporaryDirectory() as scratch:
        clean = audit_of(corpus, scratch, SPEC)
        planted = audit_of(changed, scratch, SPEC)
        columns = ["Filter", "Words", "Rows kept", "Accuracy", "On rows with a filter word"]
        print_table("Baseline / dropout / random control", columns, filter_lines(clean))
        columns = ["Model", "Its relevance", "Accuracy on its test rows", "Accuracy"]
        print_table(f"The word '{word}'", columns, relabelled_word(clean, planted, word))
    columns = ["Seed", "Mean change in the logit", "Turn negative", "Turn positive", "Accuracy, padded / not"]
    print_table("What padding to 75 does", columns, padding_lines(corpus))


if __name__ == "__main__":
    main()
