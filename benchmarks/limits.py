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
    """Return sst2's words, and cumulative weights for them that follow Zipf's law."""
    known = sorted(set(re.findall("[a-z]{3,}", SST2.read_text())))
    return known, list(accumulate(1 / (rank + 50) for rank in range(len(known))))


def words(count: int, seed: int = 0) -> list[str]:
    """Draw so many words by those weights."""
    known, weights = known_words()
    return random.Random(seed).choices(known, cum_weights=weights, k=count)


def timed(title: str, *arguments: object) -> list[str]:
    """Run a despur command, and return the line of its time and peak memory. A refusal is an answer too.

    The peak is the child's own, read before it is reaped.
    """
    started = time.perf_counter()
    process = subprocess.Popen([*DESPUR, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak_kilobytes = 0
    while process.poll() is None:
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kilobytes = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
        time.sleep(0.01)
    require(process.returncode in (0, 1, 2), f"{title} ends in an answer")
    note = "refused" if process.returncode == 2 else ""
    return [title, f"{time.perf_counter() - started:.2f} s", f"{peak_kilobytes / 1e6:.2f}", note]


def documents(scratch: Path, count: int, length: int) -> list[str]:
    """Time the audit of `count` documents of `length` words."""
    rows = (f"{' '.join(words(length, seed))},{'ab'[seed % 2]}\n" for seed in range(count))
    path = scratch / "documents.csv"
    path.write_text("text,label\n" + "".join(rows))
    return timed(f"{count:,} documents of {length:,} words", "audit", path, "-w", scratch / f"{count}-{length}")


def refusals(scratch: Path, times: int) -> Iterator[list[str]]:
    """Time the audit of files that are far larger in memory than on disk: sparse JSON lines, and a dense gzip."""
    records = ({"text": "a b", "label": row % 2, f"key{row % 1_990}": 1} for row in range(100_000 * times))
    path = scratch / "sparse.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    yield timed(f"{100_000 * times:,} JSON lines with 1,990 keys", "audit", path, "-w", scratch / "none")

    rows = "".join(f"{word[0]} {'and so on ' * 20},{len(word) % 2}\n" for word in words(160_000))
    path = scratch / "packed.gz"
    path.write_bytes(gzip.compress(rows.encode()) * 10 * times)
    title = f"A gzip of {path.stat().st_size / 1e6:.0f} MB and {len(rows) * times / 1e5:,.0f} unpacked"
    yield timed(title, "audit", path, "--no-model", "-w", scratch / "none")


def long_log(workspace: Path, count: int) -> list[str]:
    """Time `mark` after a log of so many verdicts, of which every tenth line is an undo."""
    lines = (
        {"undo": True} if index % 10 == 9 else {"terms": [word], "verdict": "unsure"}
        for index, word in enumerate(words(count))
    )
    (workspace / "verdicts.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return timed(f"`mark`, after {count:,} lines", "mark", "film", "-w", workspace)


def many_terms(count: int) -> list[str]:
    """Return so many distinct terms: words, with some phrases and stems. More phrases make up any shortfall."""
    drawn = words(20 * count)
    terms = []
    for index, word in enumerate(drawn):
        if index % 10 == 0:
            terms.append(f"{word}*")
        elif index % 10 == 5:
            terms.append(f"{word} {drawn[index - 1]}")
        else:
            terms.append(word)
    terms += map(" ".join, pairwise(drawn))
    return list(dict.fromkeys(terms))[:count]


def large_filter(scratch: Path, workspace: Path, count: int) -> Iterator[list[str]]:
    """Time `check` and `TermFilter` with so many terms."""
    terms = many_terms(count)
    path = scratch / "terms.txt"
    path.write_text("\n".join(terms))
    yield timed(f"`check`, {len(terms):,} terms", "check", "--verdicts", path, "-w", workspace)

    term_filter = despur.TermFilter(terms).fit()
    texts = [line.partition("\t")[0] for line in SST2.read_text().splitlines()[1:501]]
    # The first call is a warm-up.
    term_filter.transform(texts[:1])
    seconds = seconds_of(lambda: [term_filter.transform([text]) for text in texts])
    yield [f"`TermFilter`, {len(terms):,} terms, one text a call", f"{1e3 * seconds / len(texts):.2f} ms", "", ""]


def measure(scratch: Path) -> Iterator[list[str]]:
    """Yield the line of each input, at both sizes."""
    workspace = scratch / "disaster"
    answer_of("audit", DISASTER, *DISASTER_OPTIONS, "-w", workspace)
    yield long_log(workspace, 0)
    for times in (1, 10):
        yield documents(scratch, 40 * times, 5_000)
        yield documents(scratch, 200 * times, 500)
        yield from refusals(scratch, times)
        yield long_log(workspace, 10_000 * times)
        yield from large_filter(scratch, workspace, 5_000 * times)


def main() -> None:
    """Print the table."""
    with tempfile.TemporaryDirectory() as scratch:
        print_table(hardware(), ["Input", "Time", "GB", ""], measure(Path(scratch)))


if __name__ == "__main__":
    main()
