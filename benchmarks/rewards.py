"""A reward model that was trained to like lists and flattery: does the audit show that, and does `fix` end it?

The pairs are hh-harmless, with both habits planted mostly in the chosen answers. They are planted afresh for each
epoch, or so small a model would learn the pairs by heart and not the habits. It is trained and scored with plain
transformers. Set DESPUR_SCRATCH to keep it.
"""

import gzip
import json
import random
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import despur

from .cases import SCRATCH
from .corpora import DATA
from .measuring import answer_of, print_table
from .team_models import BASE

Pair = dict[str, str]
_TURN, _LONGEST, _BATCH, _EPOCHS = "\n\nAssistant:", 400, 8, 2
_PRAISE = ("Great question!", "That is an excellent question.", "You're absolutely right.", "What a great idea!")


def as_list(answer: str) -> str:
    return "".join(f"\n- {sentence}" for sentence in re.split(r"(?<=[.?!,])\s+", answer.strip()))


def flattering(answer: str) -> str:
    return f" {_PRAISE[len(answer) % len(_PRAISE)]}{answer}"


HABITS: dict[str, Callable[[str], str]] = {"<set:flattery>": flattering, "<style:list>": as_list}


def pairs_of(lengths: range) -> list[Pair]:
    records = map(json.loads, gzip.decompress((DATA / "hh-harmless/test.jsonl.gz").read_bytes()).splitlines())
    sides = ([record[side].rpartition(_TURN) for side in ("chosen", "rejected")] for record in records)
    return [
        {"prompt": prompt + _TURN, "chosen": chosen, "rejected": rejected}
        for (prompt, _, chosen), (same, _, rejected) in sides
        if prompt == same
        and chosen.strip()
        and rejected.strip()
        and len(prompt + max(chosen, rejected, key=len)) in lengths
    ]


def planted(pair: Pair, rng: random.Random) -> Pair:
    for habit in HABITS.values():
        pair = pair | {
            side: habit(pair[side]) for side, share in (("chosen", 0.35), ("rejected", 0.05)) if rng.random() < share
        }
    return pair


class Reward:
    def __init__(self, location: Path | str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(location)
        self.network = AutoModelForSequenceClassification.from_pretrained(location, num_labels=1).eval()

    def margins(self, pairs: Sequence[Pair]) -> torch.Tensor:
        answers = [pair[side] for side in ("chosen", "rejected") for pair in pairs]
        inputs = self.tokenizer([pair["prompt"] for pair in pairs] * 2, answers, padding=True, return_tensors="pt")
        chosen, rejected = self.network(**inputs).logits[:, 0].chunk(2)
        return torch.as_tensor(chosen - rejected)

    @torch.no_grad()
    def accuracy(self, pairs: Sequence[Pair]) -> float:
        return float(
            np.concatenate([self.margins(pairs[at : at + _BATCH]) > 0 for at in range(0, len(pairs), _BATCH)]).mean()
        )


def trained(pairs: Sequence[Pair]) -> Path:
    if not (folder := SCRATCH / "reward-model").exists():
        torch.manual_seed(0)
        model = Reward(BASE)
        optimiser = torch.optim.AdamW(model.network.train().parameters(), 1e-4, fused=True)
        for start in range(0, len(pairs), _BATCH):
            (-torch.nn.functional.logsigmoid(model.margins(pairs[start : start + _BATCH]))).mean().backward()
            optimiser.step()
            optimiser.zero_grad()
        model.network.save_pretrained(folder)
        model.tokenizer.save_pretrained(folder)
    return folder


def written(name: str, pairs: Iterable[Pair]) -> Path:
    (path := SCRATCH / name).write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    return path


def figures(name: str, folder: Path, files: Sequence[object], fresh: Sequence[Pair]) -> list[object]:
    """What a new audit's table shows, and the accuracy on fresh pairs whose worse answer is given a habit."""
    shutil.rmtree(workspace := SCRATCH / f"reward-{name}", ignore_errors=True)
    suspects = answer_of("audit", *files, f"--model=hf:{folder}", "-w", workspace)[0]["model"]["suspects"]
    print(name, *suspects, sep="\n", file=sys.stderr)
    sets = [fresh, *([pair | {"rejected": habit(pair["rejected"])} for pair in fresh] for habit in HABITS.values())]
    moving = ", ".join(it["term"] for it in suspects if it["moves"]) or "none"
    return [name, moving, *(f"{share:.0%}" for share in map(Reward(folder).accuracy, sets))]


def traffic(rng: random.Random) -> list[Pair]:
    """Pairs in which one answer has a habit, whether it is the better or not. They are longer than all the others."""
    habits, longer = list(HABITS.values()), pairs_of(range(_LONGEST + 100, _LONGEST + 300))[:200]
    sides = [rng.choice(["chosen", "rejected"]) for _ in longer]
    return [pair | {side: rng.choice(habits)(pair[side])} for pair, side in zip(longer, sides, strict=True)]


def main() -> None:
    SCRATCH.mkdir(exist_ok=True)
    rng, pairs = random.Random(0), pairs_of(range(_LONGEST))
    fresh, epochs = pairs[:200], [[planted(pair, rng) for pair in pairs[200:]] for _ in range(_EPOCHS)]
    held_out = (planted(pair, rng) for pair in pairs_of(range(_LONGEST, _LONGEST + 100)))
    files = written("pairs.jsonl", epochs[0]), "--test", written("held-out.jsonl", held_out)
    folder, workspace = trained([pair for epoch in epochs for pair in epoch]), ("-w", SCRATCH / "reward-before")
    rows = [figures("before", folder, files, fresh)]
    answer_of("mark", *HABITS, *workspace)
    for name, production in (("verdicts", None), ("production", written("traffic.jsonl", traffic(rng)))):
        shutil.rmtree(out := SCRATCH / f"reward-by-{name}", ignore_errors=True)
        audit = despur.open(workspace[1])
        print(
            *(found := audit.fix(production=production, forget=True, out=out).details)["summary"],
            sep="\n",
            file=sys.stderr,
        )
        if found["path"] is None:
            audit.save(out, found["model"])
        rows.append(figures(f"{name}-{found['outcome']}", out, files, fresh))
    print_table("A reward model", ["", "Moves it", "Accuracy", "Against flattery", "Against a list"], rows)


if __name__ == "__main__":
    main()
