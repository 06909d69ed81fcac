"""Whether a trial's outcome can be trusted: on harmless terms, on planted shortcuts, and on labels that are noise.

Give `harmless`, `planted` or `shuffled` to run one part.
"""

import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice

import numpy as np

from despur.core.commands.mark import MarkRequest, mark
from despur.core.commands.trial.command import run_trial
from despur.core.commands.trial.request import TrialRequest
from despur.core.corpus.corpus import Corpus, Dataset
from despur.core.corpus.labels import Categories
from despur.core.corpus.stop_words import is_stop_word
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.errors import DespurWarning, InputError
from despur.core.find.detector_input import DetectorInput
from despur.core.models.spec import ModelSpec
from despur.core.repair.trial.planting import Planted, as_corpus, plant
from despur.core.repair.trial.results import Trial
from despur.core.terms.edits import insert
from despur.core.terms.filter import examples_of
from despur.core.terms.parser import term_of
from despur.core.terms.spans import Insertion
from despur.core.workspace.project import Project

from .audits import audit_of
from .corpora import dataset
from .measuring import print_table
from .planted import OF_WORDS

CORPORA = ("disaster", "davidson", "hateval", "sst2", "youtube")
MODELS = ("cnn", "svm")
TRIALS, PLANTS, ROWS = 100, 50, 3_000
LEAST_FLIPS = 0.1


def drawn_corpus(number: int, rng: np.random.Generator) -> Corpus:
    """Each trial has a sample and a split of its own."""
    data = dataset(CORPORA[number % len(CORPORA)])
    rows = rng.permutation(len(data.labels.codes))[:ROWS]
    return Corpus.build(
        Dataset(data.texts.take(rows), replace(data.labels, codes=data.labels.codes[rows])), Tokenizer()
    )


def neutral_words(corpus: Corpus, size: int, rng: np.random.Generator) -> list[str]:
    """Real words in 8 training rows or more, whose rows in the whole corpus have about its mix of labels."""
    prior = corpus.task.targets.mean()

    def is_neutral(word: str) -> bool:
        labels = corpus.task.targets[term_of(corpus.rows, word).rows(corpus.rows)]
        return abs(labels.mean() - prior) < 1.5 * np.sqrt(prior * (1 - prior) / len(labels))

    words = (corpus.tokens.vocabulary.words[at] for at in rng.permutation(np.flatnonzero(corpus.word_counts.rows >= 8)))
    return list(
        islice((word for word in words if word.isalpha() and not is_stop_word(word) and is_neutral(word)), size)
    )


def with_noise_words(corpus: Corpus, size: int, rng: np.random.Generator) -> tuple[Corpus, list[str]]:
    """Invented words, each put into rows drawn without regard to their labels."""
    words = [f"zorp{letter}" for letter in "abcdefghij"[:size]]
    targets = [rng.choice(len(corpus), int(rng.uniform(0.005, 0.03) * len(corpus)), replace=False) for _ in words]
    choices = np.repeat(np.arange(size), [len(rows) for rows in targets])
    rows = insert(corpus.rows, [Insertion(word) for word in words], np.concatenate(targets), choices, 0)
    return as_corpus(corpus, Planted(rows, corpus.task, (), 0)), words


def tried(audit: Project, terms: Sequence[str]) -> Trial:
    mark(audit, MarkRequest.of(terms=terms))
    return run_trial(audit, TrialRequest())


def harmless(model: str) -> list[object]:
    outcomes, changed = Counter[str](), 0
    for number in range(TRIALS):
        rng, size = np.random.default_rng([1, number]), (1, 3, 10)[number % 3]
        corpus = drawn_corpus(number, rng)
        corpus, words = (
            with_noise_words(corpus, size, rng) if number % 2 else (corpus, neutral_words(corpus, size, rng))
        )
        with tempfile.TemporaryDirectory() as scratch:
            trial = tried(audit_of(corpus, scratch, ModelSpec(model)), words)
        outcomes[trial.outcome] += 1
        changed += any(arm.metrics["accuracy"].within_noise is False for arm in trial.arms)
        print(model, number, words, trial.outcome, changed, trial.reason, file=sys.stderr)
    return [model, TRIALS, changed, *(outcomes[name] for name in ("repair", "undecided", "leave"))]


def own_flips(audit: Project, term: str, label: int) -> float:
    """By the audited model and a plain insertion, apart from the trial's probes."""
    corpus, model = audit.workspace.corpus, audit.models.get(audit.models.resolve(None))
    others = corpus.test[model.predict(corpus.rows.take(corpus.test)) != label]
    each = np.arange(len(others))
    rows = insert(corpus.rows.take(others), examples_of(corpus.rows, term)[:1], each, each * 0, 1)
    return float((model.predict(rows) == label).mean()) if len(others) else 0.0


def planted_trials(model: str) -> Iterator[tuple[float, str]]:
    for number in count():
        rng, shape = np.random.default_rng([4, number]), OF_WORDS[number % len(OF_WORDS)]
        corpus, label = drawn_corpus(number, rng), int(rng.integers(2))
        try:
            planted = plant(corpus, shape, label, float(np.exp(rng.uniform(*np.log([0.005, 0.1])))), seed=number)
        except InputError:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            audit = audit_of(as_corpus(corpus, planted), scratch, ModelSpec(model))
            if (flips := own_flips(audit, planted.terms[0], label)) >= LEAST_FLIPS:
                trial = tried(audit, planted.terms[:1])
                print(
                    model, number, shape, planted.changed, f"{flips:.2f}", trial.outcome, trial.reason, file=sys.stderr
                )
                yield flips, trial.outcome


def planted(model: str) -> Iterator[list[object]]:
    found = list(islice(planted_trials(model), PLANTS))
    for low, high in ((LEAST_FLIPS, 1), (LEAST_FLIPS, 0.25), (0.25, 1)):
        outcomes = Counter(outcome for flips, outcome in found if low <= flips <= high)
        yield [
            model,
            f"{low:.0%} to {high:.0%}",
            outcomes.total(),
            *(outcomes[own] for own in ("repair", "undecided", "leave")),
        ]


def quiet_runs(name: str, copy_first: bool) -> int:
    """Of 20 runs in which 2% of the rows stand 30 times, those in which no term is significant."""
    data, quiet = dataset(name), 0
    for seed in range(20):
        rng = np.random.default_rng([3, seed])
        own = rng.permutation(len(data.labels.codes))[:10_000]
        places = np.append(np.arange(len(own)), np.repeat(np.arange(len(own) // 50), 29))
        labels = data.labels.codes[own]
        labels = rng.permutation(labels[places]) if copy_first else rng.permutation(labels)[places]
        corpus = Corpus.build(Dataset(data.texts.take(own[places]), Categories(labels, data.labels.names)), Tokenizer())
        quiet += not DetectorInput(corpus).statistics.significant.any()
    return quiet


def main() -> None:
    warnings.simplefilter("ignore", DespurWarning)
    parts, outcomes = sys.argv[1:] or ["shuffled", "harmless", "planted"], ["repair", "undecided", "leave"]
    if "shuffled" in parts:
        rows = ([name, quiet_runs(name, False), quiet_runs(name, True)] for name in CORPORA)
        print_table("Quiet runs of 20", ["Corpus", "Shuffled, then copied", "Copied, then shuffled"], rows)
    if "planted" in parts:
        lines = (line for model in MODELS for line in planted(model))
        print_table("Planted shortcuts", ["Model", "Flips", "Trials", *outcomes], lines)
    if "harmless" in parts:
        print_table("Harmless terms", ["Model", "Trials", "Accuracy changed", *outcomes], map(harmless, MODELS))


if __name__ == "__main__":
    main()
