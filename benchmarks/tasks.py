"""Preferences, several labels a row and scores, from their published files. Name parts to run only those."""

import gzip
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.loading import read_corpus
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.files.options import Input, ReadOptions
from despur.core.find.candidates import Query
from despur.core.find.detector_input import DetectorInput
from despur.core.find.detectors import load_detector
from despur.core.find.registry import DEFAULT_METHOD
from despur.core.repair.trial.planting import as_corpus, plant

from .corpora import CIVIL, DATA
from .measuring import answer_of, hardware, median_cost, print_table, require

HARMLESS = DATA / "hh-harmless/test.jsonl.gz"
PANDALM = DATA / "pandalm/testset-v1.json"
EMOTIONS = DATA / "formats/goemotions-dev.tsv"
# For each corpus, the arguments of its audit and the term that is marked.
CASES = {
    "hh-harmless": ((HARMLESS,), "sorry"),
    "pandalm": ((PANDALM, "--label=annotator1"), "<longer>"),
    "goemotions": ((EMOTIONS,), "lol"),
    "ethos": ((DATA / "ethos/Ethos_Dataset_Multi_Label.csv", "--threshold=0.5"), "<set:identity>"),
    "civil, by score": ((CIVIL, "--label=score", "--threshold=0.5"), "<set:identity>"),
}
# The seeds of each random test.
DRAWS = 20


def loops(scratch: Path) -> Iterator[list[object]]:
    """Take each corpus from its file to a trial, an export and a report."""
    for name, ((path, *options), term) in CASES.items():
        workspace = ("-w", scratch / name)
        out = scratch / f"{name}{''.join(Path(path).suffixes)}"
        candidates = answer_of("audit", path, *options, *workspace)[0]["candidates"]
        listed = [candidate["term"] for candidate in candidates]
        answer_of("mark", term, *workspace)
        trial = answer_of("trial", "--quick", "--seeds=1", *workspace)[0]
        answer_of("export", out, "--remedy=reweight", *workspace)
        answer_of("report", scratch / f"{name}.html", *workspace)
        rank = listed.index(term) + 1 if term in listed else "–"
        yield [name, f"`{term}`", rank, *_trial_cells(trial)]
    share = _longer_wins(scratch / "pandalm.json")
    yield ["pandalm, after `reweight`", f"The longer answer wins {share:.1%}", "", "", ""]


def _trial_cells(trial: dict[str, Any]) -> list[str]:
    """Return a trial's outcome, and the reliance before and after its leading remedy."""
    reliance = {arm["name"]: arm["metrics"]["reliance"]["mean"] for arm in trial["arms"]}
    before = reliance["baseline"]
    after = reliance.get(trial["leading"])
    change = f"{before:.1%}" if after is None else f"{before:.1%} → {after:.1%}"
    return [f"{trial['outcome']} {trial['recommended'] or ''}", change]


def _first_answers_lead(pair: dict[str, Any]) -> int:
    """Return how many characters longer the first answer of a pair of pandalm is than the second."""
    return len(str(pair["response1"])) - len(str(pair["response2"]))


def _longer_wins(path: Path) -> float:
    """Return the share of an exported pandalm's weight in which the longer answer wins, by the file alone."""
    pairs = json.loads(path.read_bytes())
    leads = np.array([_first_answers_lead(pair) for pair in pairs])
    first_wins = np.array([pair["annotator1"] == 1 for pair in pairs])
    weights = np.where(leads != 0, [pair["weight"] for pair in pairs], 0)
    return float(np.average((leads > 0) == first_wins, weights=weights))


def balanced(scratch: Path) -> Iterator[list[object]]:
    """Export with `balance` on `<longer>`, and count in the files alone how often the longer answer wins."""
    for name in ("hh-harmless", "pandalm"):
        path, *options = CASES[name][0]
        workspace = ("-w", scratch / f"{name}-balance")
        answer_of("audit", path, *options, "--no-model", *workspace)
        answer_of("mark", "<longer>", *workspace)
        out = scratch / f"balanced-{Path(path).name}"
        answer_of("export", out, "--remedy=balance", "--as-input", "--all-rows", *workspace)
        before = _winners_leads(Path(path))
        after = _winners_leads(out)
        most_kept = 2 * min((before > 0).sum(), (before < 0).sum()) + (before == 0).sum()
        was, now = ((leads > 0).sum() / np.count_nonzero(leads) for leads in (before, after))
        kept = f"{len(after):,} of at most {most_kept:,}"
        yield [name, f"The longer answer wins {was:.1%} → {now:.1%}", kept, "", ""]


def _winners_leads(path: Path) -> Array:
    """Return, for each pair with a winner, how many characters longer that answer is."""
    if path.suffix == ".gz":
        records = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
        return np.array([len(pair["chosen"]) - len(pair["rejected"]) for pair in records])
    # pandalm names the winner by 1 or 2, and a tie by 0.
    signs = {1: 1, 2: -1}
    pairs = [pair for pair in json.loads(path.read_bytes()) if pair["annotator1"]]
    return np.array([signs[pair["annotator1"]] * _first_answers_lead(pair) for pair in pairs])


def corpus_of(path: Path, **options: Any) -> Corpus:
    """Read a file as a corpus. `options` are those of `ReadOptions`."""
    return Corpus.build(read_corpus([Input(path)], ReadOptions(**options)).dataset(), Tokenizer())


def quiet(scratch: Path) -> Iterator[list[object]]:
    """Swap the answers of each pair at random, and count the runs in which no term is significant."""
    for name, corpus in (("hh-harmless", corpus_of(HARMLESS)), ("pandalm", corpus_of(PANDALM, label="annotator1"))):
        quiet_runs = 0
        for seed in range(DRAWS):
            is_swapped = np.random.default_rng(seed).integers(2, size=len(corpus) // 2).repeat(2)
            # A pair's rows are neighbours, so flipping the last bit of their numbers swaps them.
            texts = corpus.texts.take(np.arange(len(corpus)) ^ is_swapped)
            if not DetectorInput(corpus.retokenised(texts, Tokenizer())).statistics.significant.any():
                quiet_runs += 1
        yield [name, f"{quiet_runs} of {DRAWS} runs have no significant term", "", "", ""]


def _times_in_top_five(corpus: Corpus, labels: list[int]) -> int:
    """Plant a marker toward one of the labels for each seed, and return how often it ranks in the top five."""
    hits = 0
    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        marked = plant(corpus, "marker", int(rng.choice(labels)), rng.uniform(0.01, 0.03), seed=seed)
        detector_input = DetectorInput(as_corpus(corpus, marked))
        candidates = load_detector(DEFAULT_METHOD).rank(detector_input, Query(DEFAULT_METHOD)).candidates
        if marked.terms[0] in [candidate.term for candidate in candidates[:5]]:
            hits += 1
    return hits


def planted(scratch: Path) -> Iterator[list[object]]:
    """Plant a marker in 1% to 3% of the training rows, and yield how often it is found and how a trial of it ends.

    Of the emotions, it goes to any that has so many rows.
    """
    for name, path in (("hh-harmless", HARMLESS), ("goemotions", EMOTIONS)):
        corpus = corpus_of(path)
        labels = [1] if corpus.rows.pairs else np.flatnonzero(corpus.priors > 0.03).tolist()
        hits = _times_in_top_five(corpus, labels)
        clean_workspace = ("-w", scratch / f"{name}-clean")
        planted_workspace = ("-w", scratch / f"{name}-planted")
        answer_of("audit", path, "--no-model", *clean_workspace)
        options = ("--shape=marker", "--share=0.03", f"--toward={corpus.classes[labels[-1]]}")
        files = answer_of("plant", *options, "-o", scratch / f"planted-{path.name}", *clean_workspace)[0]
        answer_of("audit", files["path"], "--test", files["test_path"], *planted_workspace)
        answer_of("mark", files["terms"][0], *planted_workspace)
        trial = answer_of("trial", "--quick", *planted_workspace)[0]
        yield [name, "A marker", f"In the top 5 in {hits} of {DRAWS}", *_trial_cells(trial)]


def timed(scratch: Path) -> Iterator[list[object]]:
    """Time the audit of all of goemotions's labels, beside that of one."""

    def median_seconds(name: str, *options: str) -> float:
        costs = [answer_of("audit", EMOTIONS, *options, "-w", scratch / f"{name}-{run}")[1] for run in range(3)]
        return median_cost(costs).seconds

    all_labels = median_seconds("all-labels")
    one_label = median_seconds("one-label", "--positive=27")
    summary = f"28 labels take {all_labels:.1f} s, and one {one_label:.1f} s: {all_labels / one_label:.1f}×"
    yield ["goemotions", summary, "", "", ""]


def main() -> None:
    """Print one table, with the lines of each part that is named, or of all."""
    parts = {part.__name__: part for part in (loops, balanced, quiet, planted, timed)}
    require(set(sys.argv[1:]) <= set(parts), f"each part is one of {', '.join(parts)}")
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row for name in sys.argv[1:] or parts for row in parts[name](Path(scratch)))
        print_table(hardware(), ["Corpus", "Term", "Rank", "Outcome", "Reliance"], rows)


if __name__ == "__main__":
    main()
