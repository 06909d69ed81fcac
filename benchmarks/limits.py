"""Inputs that are odd but allowed, at their usual size and ten times it."""

import gzip
import json
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path

import despur

from .corpora import DISASTER, DISASTER_OPTIONS, SST2
from .measuring import DESPUR, answer_of, hardware, print_table, require, seconds_of


@cache
def known_words() -> tuple[list[str], list[float]]:
    """With cumulative weights that follow Zipf's law."""
    known = sorted(set(re.findall("[a-z]{3,}", SST2.read_text())))
    return known, list(accumulate(1 / (rank + 50) for rank in range(len(known))))


def words(count: int, seed: int = 0) -> list[str]:
    known, weights = known_words()
    return random.Random(seed).choices(known, cum_weights=weights, k=count)


def timed(title: str, *arguments: object) -> list[str]:
    """A refusal is an answer too. The peak is the child's own, read before it is reaped."""
    started = time.perf_counter()
    process = subprocess.Popen([*DESPUR, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with suppress(OSError, IndexError):
            peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])
        time.sleep(0.01)
    require(process.returncode in (0, 1, 2), f"{title} ends in an answer")
    return [title, f"{time.perf_counter() - started:.2f} s", f"{peak / 1e6:.2f}", "refused" * (process.returncode == 2)]


def documents(scratch: Path, count: int, length: int) -> list[str]:
    rows = (f"{' '.join(words(length, seed))},{'ab'[seed % 2]}\n" for seed in range(count))
    (path := scratch / "documents.csv").write_text("text,label\n" + "".join(rows))
    return timed(f"{count:,} documents of {length:,} words", "audit", path, "-w", scratch / f"{count}-{length}")


def refusals(scratch: Path, times: int) -> Iterator[list[str]]:
    records = ({"text": "a b", "label": at % 2, f"key{at % 1_990}": 1} for at in range(100_000 * times))
    (path := scratch / "sparse.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    yield timed(f"{100_000 * times:,} JSON lines with 1,990 keys", "audit", path, "-w", scratch / "none")
    rows = "".join(f"{word[0]} {'and so on ' * 20},{len(word) % 2}\n" for word in words(160_000))
    (path := scratch / "packed.gz").write_bytes(gzip.compress(rows.encode()) * 10 * times)
    yield timed(
        f"A gzip of {path.stat().st_size / 1e6:.0f} MB and {len(rows) * times / 1e5:,.0f} unpacked",
        "audit",
        path,
        "--no-model",
        "-w",
        scratch / "none",
    )


def long_log(workspace: Path, count: int) -> list[str]:
    lines = (
        {"undo": True} if at % 10 == 9 else {"terms": [word], "verdict": "unsure"}
        for at, word in enumerate(words(count))
    )
    (workspace / "verdicts.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return timed(f"`mark`, after {count:,} lines", "mark", "film", "-w", workspace)


def many_terms(count: int) -> list[str]:
    drawn = words(20 * count)
    terms = list(
        dict.fromkeys(
            word if at % 5 else f"{word} {drawn[at - 1]}" if at % 10 else f"{word}*" for at, word in enumerate(drawn)
        )
    )
    return list(dict.fromkeys([*terms, *map(" ".join, pairwise(drawn))]))[:count]


def large_filter(scratch: Path, workspace: Path, count: int) -> Iterator[list[str]]:
    terms = many_terms(count)
    (path := scratch / "terms.txt").write_text("\n".join(terms))
    yield timed(f"`check`, {len(terms):,} terms", "check", "--verdicts", path, "-w", workspace)
    step, texts = (
        despur.TermFilter(terms).fit(),
        [line.partition("\t")[0] for line in SST2.read_text().splitlines()[1:501]],
    )
    step.transform(texts[:1])
    seconds = seconds_of(lambda: [step.transform([text]) for text in texts])
    yield [f"`TermFilter`, {len(terms):,} terms, one text a call", f"{1e3 * seconds / len(texts):.2f} ms", "", ""]


def measure(scratch: Path) -> Iterator[list[str]]:
    answer_of("audit", DISASTER, *DISASTER_OPTIONS, "-w", workspace := scratch / "disaster")
    yield long_log(workspace, 0)
    for times in (1, 10):
        yield documents(scratch, 40 * times, 5_000)
        yield documents(scratch, 200 * times, 500)
        yield from refusals(scratch, times)
        yield long_log(workspace, 10_000 * times)
        yield from large_filter(scratch, workspace, 5_000 * times)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table(hardware(), ["Input", "Time", "GB", ""], measure(Path(scratch)))


if __name__ == "__main__":
    main()
