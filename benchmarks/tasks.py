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
from despur.core.corpus.reading import read_corpus
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.files.options import Input, ReadOptions
from despur.core.find.candidates import Query
from despur.core.find.detector_input import DetectorInput
from despur.core.find.detectors import load_detector
from despur.core.find.registry import DEFAULT_METHOD
from despur.core.repair.trial.planting import as_corpus, plant

from .corpora import CIVIL, DATA
from .measuring import answer_of, hardware, median_cost, print_table, require

HARMLESS, PANDALM = DATA / "hh-harmless/test.jsonl.gz", DATA / "pandalm/testset-v1.json"
EMOTIONS = DATA / "formats/goemotions-dev.tsv"
CASES = {
    "hh-harmless": ((HARMLESS,), "sorry"),
    "pandalm": ((PANDALM, "--label=annotator1"), "<longer>"),
    "goemotions": ((EMOTIONS,), "lol"),
    "ethos": ((DATA / "ethos/Ethos_Dataset_Multi_Label.csv", "--threshold=0.5"), "<set:identity>"),
    "civil, by score": ((CIVIL, "--label=score", "--threshold=0.5"), "<set:identity>"),
}
DRAWS = 20


def loops(scratch: Path) -> Iterator[list[object]]:
    """From the file to a trial, an export and a report."""
    for name, ((path, *options), term) in CASES.items():
        workspace, out = ("-w", scratch / name), scratch / f"{name}{''.join(Path(path).suffixes)}"
        listed = [own["term"] for own in answer_of("audit", path, *options, *workspace)[0]["candidates"]]
        answer_of("mark", term, *workspace)
        trial = answer_of("trial", "--quick", "--seeds=1", *workspace)[0]
        answer_of("export", out, "--remedy=reweight", *workspace)
        answer_of("report", scratch / f"{name}.html", *workspace)
        yield [name, f"`{term}`", listed.index(term) + 1 if term in listed else "–", *_ending(trial)]
    yield [
        "pandalm, after `reweight`",
        f"The longer answer wins {_longer_wins(scratch / 'pandalm.json'):.1%}",
        "",
        "",
        "",
    ]


def _ending(trial: dict[str, Any]) -> list[str]:
    arms = {arm["name"]: arm["metrics"]["reliance"]["mean"] for arm in trial["arms"]}
    before, after = arms["baseline"], arms.get(trial["leading"])
    return [
        f"{trial['outcome']} {trial['recommended'] or ''}",
        f"{before:.1%}" + (f" → {after:.1%}" if after is not None else ""),
    ]


def _longer_wins(path: Path) -> float:
    """Of the exported weight, by the file alone."""
    records = json.loads(path.read_bytes())
    gaps = np.array([len(str(own["response1"])) - len(str(own["response2"])) for own in records])
    wins = (gaps > 0) == np.array([own["annotator1"] == 1 for own in records])
    return float(np.average(wins, weights=[own["weight"] for own in records] * (gaps != 0)))


def balanced(scratch: Path) -> Iterator[list[object]]:
    """`balance` on `<longer>`, held to the files alone."""
    for name in ("hh-harmless", "pandalm"):
        (path, *options), workspace = CASES[name][0], ("-w", scratch / f"{name}-balance")
        answer_of("audit", path, *options, "--no-model", *workspace)
        answer_of("mark", "<longer>", *workspace)
        out = scratch / f"balanced-{Path(path).name}"
        answer_of("export", out, "--remedy=balance", "--as-input", "--all-rows", *workspace)
        before, after = _leads(Path(path)), _leads(out)
        most = 2 * min((before > 0).sum(), (before < 0).sum()) + (before == 0).sum()
        was, now = ((leads > 0).sum() / np.count_nonzero(leads) for leads in (before, after))
        yield [name, f"The longer answer wins {was:.1%} → {now:.1%}", f"{len(after):,} of at most {most:,}", "", ""]


def _leads(path: Path) -> Array:
    """For each pair with a winner, how many characters longer that answer is."""
    if path.suffix == ".gz":
        records = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
        return np.array([len(pair["chosen"]) - len(pair["rejected"]) for pair in records])
    pairs = (pair for pair in json.loads(path.read_bytes()) if pair["annotator1"])
    return np.array(
        [(len(str(it["response1"])) - len(str(it["response2"]))) * (3 - 2 * it["annotator1"]) for it in pairs]
    )


def corpus_of(path: Path, **options: Any) -> Corpus:
    return Corpus.build(read_corpus([Input(path)], ReadOptions(**options)).dataset(), Tokenizer())


def quiet(scratch: Path) -> Iterator[list[object]]:
    """With each pair's order drawn at random."""
    for name, corpus in (("hh-harmless", corpus_of(HARMLESS)), ("pandalm", corpus_of(PANDALM, label="annotator1"))):
        turned = (np.random.default_rng(seed).integers(2, size=len(corpus) // 2).repeat(2) for seed in range(DRAWS))
        texts = (corpus.texts.take(np.arange(len(corpus)) ^ own) for own in turned)
        found = [
            bool(DetectorInput(corpus.retokenised(own, Tokenizer())).statistics.significant.any()) for own in texts
        ]
        yield [name, f"{found.count(False)} of {DRAWS} runs have no significant term", "", "", ""]


def planted(scratch: Path) -> Iterator[list[object]]:
    """A marker in 1% to 3% of the training rows. Of the emotions, it goes to any that has so many rows."""
    for name, path in (("hh-harmless", HARMLESS), ("goemotions", EMOTIONS)):
        corpus, found = corpus_of(path), 0
        labels = [1] if corpus.rows.pairs else np.flatnonzero(corpus.priors > 0.03).tolist()
        for seed in range(DRAWS):
            rng = np.random.default_rng(seed)
            marked = plant(corpus, "marker", int(rng.choice(labels)), rng.uniform(0.01, 0.03), seed=seed)
            ranking = load_detector(DEFAULT_METHOD).rank(
                DetectorInput(as_corpus(corpus, marked)), Query(DEFAULT_METHOD)
            )
            found += marked.terms[0] in [own.term for own in ranking.candidates[:5]]
        first, second = (("-w", scratch / f"{name}-{own}") for own in ("clean", "planted"))
        answer_of("audit", path, "--no-model", *first)
        options = "--shape=marker", "--share=0.03", f"--toward={corpus.classes[labels[-1]]}"
        made = answer_of("plant", *options, "-o", scratch / f"planted-{path.name}", *first)[0]
        answer_of("audit", made["path"], "--test", made["test_path"], *second)
        answer_of("mark", made["terms"][0], *second)
        yield [
            name,
            "A marker",
            f"In the top 5 in {found} of {DRAWS}",
            *_ending(answer_of("trial", "--quick", *second)[0]),
        ]


def timed(scratch: Path) -> Iterator[list[object]]:
    every, one = (
        median_cost(
            [answer_of("audit", EMOTIONS, *own, "-w", scratch / f"{at}{len(own)}")[1] for at in range(3)]
        ).seconds
        for own in ((), ("--positive=27",))
    )
    yield ["goemotions", f"28 labels take {every:.1f} s, and one {one:.1f} s: {every / one:.1f}×", "", "", ""]


def main() -> None:
    parts = {own.__name__: own for own in (loops, balanced, quiet, planted, timed)}
    require(set(sys.argv[1:]) <= set(parts), f"each part is one of {', '.join(parts)}")
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row for name in sys.argv[1:] or parts for row in parts[name](Path(scratch)))
        print_table(hardware(), ["Corpus", "Term", "Rank", "Outcome", "Reliance"], rows)


if __name__ == "__main__":
    main()
