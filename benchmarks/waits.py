"""What a user waits for, beside a peer. Name parts to run only those.

`earlier` and `earlier_probe` need DESPUR_EARLIER, the command that runs an earlier release.
`fast_text` needs the package fasttext.
"""

import gzip
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.compute.resources import Resources
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.files.forms import read_table
from despur.core.files.options import ReadOptions
from despur.core.models.spec import ModelSpec
from despur.core.progress import silent
from despur.core.repair.trial.recipes import Recipe
from despur.core.threads import thread_count

from .corpora import CIVIL, DATA, DISASTER, DISASTER_OPTIONS, load
from .halves import write_halves
from .limits import many_terms
from .measuring import DESPUR, alternating, cost_of, hardware, print_table, require, seconds_of
from .team_models import BASE

ENCODER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DECODER = "distilbert/distilgpt2"
PAIRS = DATA / "hh-harmless/test.jsonl.gz"
Line = tuple[str, ...]


def compared(work: str, times: dict[str, float], note: str = "") -> Line:
    """Return the line that sets despur's time beside a peer's. `times` has despur's first, and then the peer's."""
    (_, seconds), (peer, peer_seconds) = times.items()
    return work, peer, f"{seconds:.2f}", f"{peer_seconds:.2f}", f"{peer_seconds / seconds:.2f}×", note


def beside_earlier(work: str, scratch: Path, audit: Sequence[object], marked: Sequence[str], *timed: object) -> Line:
    """Time a command in this release and in the earlier one. Each first audits and marks in a workspace of its own."""
    commands = {"despur": DESPUR, "The earlier release": shlex.split(os.environ["DESPUR_EARLIER"])}
    times = {}
    for name, command in commands.items():
        workspace = ("-w", tempfile.mkdtemp(dir=scratch))
        cost_of(*command, "audit", *audit, *workspace)
        cost_of(*command, "mark", *marked, *workspace)
        arguments = list(map(str, (*command, *timed, *workspace)))
        started = time.perf_counter()
        status = subprocess.run(arguments, capture_output=True, check=False).returncode
        times[name] = time.perf_counter() - started
        require(status < 2, f"{work} ends in an answer")
    return compared(work, times)


def earlier(scratch: Path) -> Iterator[Line]:
    """Time the default trial, and `check` of many terms, beside the earlier release."""
    disaster = (DISASTER, *DISASTER_OPTIONS)
    marked = ("hiroshima", "northern", "mh370")
    yield beside_earlier("The default trial on disaster", scratch, disaster, marked, "trial")
    path = scratch / "terms.txt"
    path.write_text("\n".join(many_terms(5_000)))
    yield beside_earlier("`check` of 5,000 terms", scratch, disaster, marked, "check", "--verdicts", path)


def earlier_probe(scratch: Path) -> Iterator[Line]:
    """Time a trial of a probe on a frozen encoder, beside the earlier release."""
    civil = CIVIL, "--text=text", "--label=label", f"--model=probe:{BASE}"
    yield beside_earlier("A probe's trial on civil", scratch, civil, ["<set:identity>"], "trial")


def reward(scratch: Path) -> Iterator[Line]:
    """Time the audit of a reward model, beside one plain pass.

    That pass scores each answer after its prompt, in batches of like length.
    """
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    lines = gzip.decompress(PAIRS.read_bytes()).decode().splitlines()[:200]
    path = scratch / "pairs.jsonl"
    path.write_text("\n".join(lines))
    tokenizer = AutoTokenizer.from_pretrained(DECODER, pad_token="<|endoftext|>")
    network = AutoModelForSequenceClassification.from_pretrained(
        DECODER, num_labels=1, pad_token_id=tokenizer.pad_token_id
    )
    folder = scratch / "reward"
    tokenizer.save_pretrained(folder)
    network.eval().save_pretrained(folder)
    texts = sorted((json.loads(line)[side] for line in lines for side in ("chosen", "rejected")), key=len)
    # A generator, so that tokenizing is part of the timed pass.
    batches = (
        tokenizer(texts[start : start + 8], padding=True, truncation=True, return_tensors="pt")
        for start in range(0, len(texts), 8)
    )
    with torch.no_grad():
        plain_seconds = seconds_of(lambda: [network(**batch).logits for batch in batches])
    seconds = cost_of(*DESPUR, "audit", path, f"--model=hf:{folder}", "-w", scratch / "pairs").seconds
    yield compared("`audit` of a reward model on 200 pairs", {"despur": seconds, "One plain pass": plain_seconds})


def reading(scratch: Path) -> Iterator[Line]:
    """Time the reading of a large CSV file, beside PyArrow's reader."""
    from pyarrow import csv

    path = write_halves(scratch / "large.csv", 1_000_000)
    with_despur = partial(read_table, path, ReadOptions())
    with_pyarrow = partial(csv.read_csv, path)
    require(with_despur().arrow["text"].equals(with_pyarrow()["text"].cast("large_string")), "the texts are equal")
    times = alternating({"despur": with_despur, "`pyarrow.csv`": with_pyarrow}, 7)
    yield compared("Reading a million rows", times, "Equal texts")


def transformer(scratch: Path) -> Iterator[Line]:
    """Time DistilBERT's predictions, beside `transformers.pipeline` at its best batch size."""
    import transformers

    corpus = load("sst2")
    texts = corpus.texts.take(corpus.train[:500]).cells()
    spec = ModelSpec(f"hf:{ENCODER}", label_map="0=NEGATIVE,1=POSITIVE")
    model = Recipe(spec, 0).train(corpus, None, Resources().naming(spec.name), silent)
    peer = transformers.pipeline("text-classification", ENCODER)
    best_size = min((1, 4, 8, 16, 32), key=lambda size: seconds_of(lambda: peer(texts[:96], batch_size=size)))
    predictions: dict[str, Any] = {}
    works = {
        "despur": lambda: predictions.update(despur=model.predict(Rows.of(Texts.of(texts), Tokenizer()))),
        "`transformers.pipeline`": lambda: predictions.update(peer=peer(texts, batch_size=best_size)),
    }
    times = alternating(works, 3)
    equal = np.mean(predictions["despur"] == [answer["label"] == "POSITIVE" for answer in predictions["peer"]])
    require(equal >= 0.995, "the predictions are equal")
    yield compared("DistilBERT on 500 rows", times, f"{equal:.1%} equal; its best batch, {best_size}")


def _write_for_fast_text(path: Path, corpus: Corpus, rows: Array) -> str:
    """Write rows in fastText's format, with despur's tokens, and return the path."""
    words = np.array(corpus.tokens.vocabulary.words, object)[corpus.tokens.ids]
    words_by_row = np.split(words, corpus.tokens.offsets[1:-1])
    path.write_text("".join(f"__label__{corpus.task.targets[row]} {' '.join(words_by_row[row])}\n" for row in rows))
    return str(path)


def fast_text(scratch: Path) -> Iterator[Line]:
    """Time the way from texts to a trained model. fastText gets the fewest epochs that match the CNN's accuracy."""
    import fasttext

    corpus = load("davidson")
    started = time.perf_counter()
    # The corpus is built again, so that tokenizing is timed too.
    model = Recipe(ModelSpec(), 0).train(load("davidson"), None, Resources(), silent)
    seconds = time.perf_counter() - started
    accuracy = np.mean(model.predict(corpus.rows.take(corpus.test)) == corpus.task.targets[corpus.test])

    train = _write_for_fast_text(scratch / "train", corpus, corpus.train)
    test = _write_for_fast_text(scratch / "test", corpus, corpus.test)
    threads = thread_count()
    for epochs in (1, 2, 3, 5, 10, 25):
        started = time.perf_counter()
        peer = fasttext.train_supervised(train, thread=threads, verbose=0, epoch=epochs)
        peer_seconds = time.perf_counter() - started
        peer_accuracy = peer.test(test)[1]
        if peer_accuracy >= accuracy:
            break
    note = f"{accuracy:.1%}; fastText {peer_accuracy:.1%} after {epochs} epochs, on despur's tokens"
    yield compared("A trained model of davidson", {"despur": seconds, "fastText": peer_seconds}, note)


def main() -> None:
    """Print one table, with the lines of each part that is named, or of all."""
    parts = {part.__name__: part for part in (earlier, earlier_probe, reward, reading, transformer, fast_text)}
    require(set(sys.argv[1:]) <= set(parts), f"each part is one of {', '.join(parts)}")
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row for name in sys.argv[1:] or parts for row in parts[name](Path(scratch)))
        print_table(hardware(), ["Work", "Beside", "despur, s", "Peer, s", "Ratio", "Check"], rows)


if __name__ == "__main__":
    main()
