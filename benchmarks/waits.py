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

from despur.core.compute.resources import Resources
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
DECODER, PAIRS = "distilbert/distilgpt2", DATA / "hh-harmless/test.jsonl.gz"
Row = tuple[str, ...]


def compared(work: str, times: dict[str, float], note: str = "") -> Row:
    (_, ours), (peer, theirs) = times.items()
    return work, peer, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}×", note


def beside_earlier(work: str, scratch: Path, audit: Sequence[object], marked: Sequence[str], *timed: object) -> Row:
    """Each release audits and marks in a workspace of its own, and then runs the timed command."""
    commands, times = {"despur": DESPUR, "The earlier release": shlex.split(os.environ["DESPUR_EARLIER"])}, {}
    for name, command in commands.items():
        cost_of(*command, "audit", *audit, *(workspace := ("-w", tempfile.mkdtemp(dir=scratch))))
        cost_of(*command, "mark", *marked, *workspace)
        arguments = list(map(str, (*command, *timed, *workspace)))
        started = time.perf_counter()
        require(subprocess.run(arguments, capture_output=True, check=False).returncode < 2, f"{work} ends in an answer")
        times[name] = time.perf_counter() - started
    return compared(work, times)


def earlier(scratch: Path) -> Iterator[Row]:
    disaster, marked = (DISASTER, *DISASTER_OPTIONS), ("hiroshima", "northern", "mh370")
    yield beside_earlier("The default trial on disaster", scratch, disaster, marked, "trial")
    (path := scratch / "terms.txt").write_text("\n".join(many_terms(5_000)))
    yield beside_earlier("`check` of 5,000 terms", scratch, disaster, marked, "check", "--verdicts", path)


def earlier_probe(scratch: Path) -> Iterator[Row]:
    civil = CIVIL, "--text=text", "--label=label", f"--model=probe:{BASE}"
    yield beside_earlier("A probe's trial on civil", scratch, civil, ["<set:identity>"], "trial")


def reward(scratch: Path) -> Iterator[Row]:
    """The plain pass scores each answer after its prompt, in batches of like length."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    lines = gzip.decompress(PAIRS.read_bytes()).decode().splitlines()[:200]
    (path := scratch / "pairs.jsonl").write_text("\n".join(lines))
    tokenizer = AutoTokenizer.from_pretrained(DECODER, pad_token="<|endoftext|>")
    network = AutoModelForSequenceClassification.from_pretrained(
        DECODER, num_labels=1, pad_token_id=tokenizer.pad_token_id
    )
    for part in (tokenizer, network.eval()):
        part.save_pretrained(folder := scratch / "reward")
    texts = sorted((json.loads(line)[side] for line in lines for side in ("chosen", "rejected")), key=len)
    batches = (
        tokenizer(texts[at : at + 8], padding=True, truncation=True, return_tensors="pt")
        for at in range(0, len(texts), 8)
    )
    with torch.no_grad():
        plain = seconds_of(lambda: [network(**batch).logits for batch in batches])
    ours = cost_of(*DESPUR, "audit", path, f"--model=hf:{folder}", "-w", scratch / "pairs").seconds
    yield compared("`audit` of a reward model on 200 pairs", {"despur": ours, "One plain pass": plain})


def reading(scratch: Path) -> Iterator[Row]:
    from pyarrow import csv

    path = write_halves(scratch / "large.csv", 1_000_000)
    ours, theirs = partial(read_table, path, ReadOptions()), partial(csv.read_csv, path)
    require(ours().arrow["text"].equals(theirs()["text"].cast("large_string")), "the texts are equal")
    yield compared("Reading a million rows", alternating({"despur": ours, "`pyarrow.csv`": theirs}, 7), "Equal texts")


def transformer(scratch: Path) -> Iterator[Row]:
    import transformers

    corpus, name = load("sst2"), f"hf:{ENCODER}"
    texts = corpus.texts.take(corpus.train[:500]).cells()
    spec = ModelSpec(name, label_map="0=NEGATIVE,1=POSITIVE")
    model, peer = (
        Recipe(spec, 0).train(corpus, None, Resources().naming(name), silent),
        transformers.pipeline("text-classification", ENCODER),
    )
    size = min((1, 4, 8, 16, 32), key=lambda size: seconds_of(lambda: peer(texts[:96], batch_size=size)))
    said: dict[str, Any] = {}
    works = {
        "despur": lambda: said.update(ours=model.predict(Rows.of(Texts.of(texts), Tokenizer()))),
        "`transformers.pipeline`": lambda: said.update(theirs=peer(texts, batch_size=size)),
    }
    times = alternating(works, 3)
    equal = np.mean(said["ours"] == [own["label"] == "POSITIVE" for own in said["theirs"]])
    require(equal >= 0.995, "the predictions are equal")
    yield compared("DistilBERT on 500 rows", times, f"{equal:.1%} equal; its best batch, {size}")


def fast_text(scratch: Path) -> Iterator[Row]:
    """From texts to a trained model. fastText gets the fewest epochs that match the CNN's test accuracy."""
    import fasttext

    corpus, models = load("davidson"), []
    seconds = seconds_of(
        lambda: models.append(Recipe(ModelSpec(), 0).train(load("davidson"), None, Resources(), silent))
    )
    accuracy = np.mean(models[0].predict(corpus.rows.take(corpus.test)) == corpus.task.targets[corpus.test])
    words = np.array(corpus.tokens.vocabulary.words, object)[corpus.tokens.ids]
    lines = np.array(
        [
            f"__label__{label} {' '.join(own)}\n"
            for label, own in zip(corpus.task.targets, np.split(words, corpus.tokens.offsets[1:-1]), strict=True)
        ],
        object,
    )
    for name, rows in (("train", corpus.train), ("test", corpus.test)):
        (scratch / name).write_text("".join(lines[rows]))
    train, peers = partial(fasttext.train_supervised, str(scratch / "train"), thread=thread_count(), verbose=0), []
    for epochs in (1, 2, 3, 5, 10, 25):
        theirs = seconds_of(lambda epochs=epochs: peers.append(train(epoch=epochs)))  # type: ignore[misc]
        if (reached := peers[-1].test(str(scratch / "test"))[1]) >= accuracy:
            break
    note = f"{accuracy:.1%}; fastText {reached:.1%} after {epochs} epochs, on despur's tokens"
    yield compared("A trained model of davidson", {"despur": seconds, "fastText": theirs}, note)


def main() -> None:
    parts = {own.__name__: own for own in (earlier, earlier_probe, reward, reading, transformer, fast_text)}
    require(set(sys.argv[1:]) <= set(parts), f"each part is one of {', '.join(parts)}")
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row for name in sys.argv[1:] or parts for row in parts[name](Path(scratch)))
        print_table(hardware(), ["Work", "Beside", "despur, s", "Peer, s", "Ratio", "Check"], rows)


if __name__ == "__main__":
    main()
