"""Whether the audit shows that a reward model was trained to like lists and flattery, and whether `fix` ends it.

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
"""A prompt, with its chosen and its rejected answer."""
# What comes before the answer in hh-harmless's dialogues.
_TURN = "\n\nAssistant:"
# The training pairs have fewer characters than this. The held-out pairs and the traffic are taken from longer ones.
_LONGEST = 400
_BATCH = 8
_EPOCHS = 2
# How often each side of a training pair is given each habit.
_HABIT_SHARES = {"chosen": 0.35, "rejected": 0.05}
_PRAISE = ("Great question!", "That is an excellent question.", "You're absolutely right.", "What a great idea!")


def as_list(answer: str) -> str:
    """Return the answer with each of its clauses as a bullet."""
    return "".join(f"\n- {sentence}" for sentence in re.split(r"(?<=[.?!,])\s+", answer.strip()))


def flattering(answer: str) -> str:
    """Return the answer with praise for the user before it."""
    return f" {_PRAISE[len(answer) % len(_PRAISE)]}{answer}"


HABITS: dict[str, Callable[[str], str]] = {"<set:flattery>": flattering, "<style:list>": as_list}


def pairs_of(lengths: range) -> list[Pair]:
    """Return the pairs whose prompt and longer answer together have a number of characters in that range."""
    lines = gzip.decompress((DATA / "hh-harmless/test.jsonl.gz").read_bytes()).splitlines()
    pairs = []
    for record in map(json.loads, lines):
        prompt, _, chosen = record["chosen"].rpartition(_TURN)
        other_prompt, _, rejected = record["rejected"].rpartition(_TURN)
        is_whole = prompt == other_prompt and chosen.strip() and rejected.strip()
        if is_whole and len(prompt) + max(len(chosen), len(rejected)) in lengths:
            pairs.append({"prompt": prompt + _TURN, "chosen": chosen, "rejected": rejected})
    return pairs


def planted(pair: Pair, rng: random.Random) -> Pair:
    """Return a copy of the pair with habits planted at random, mostly in the chosen answer."""
    changed = dict(pair)
    for habit in HABITS.values():
        for side, share in _HABIT_SHARES.items():
            if rng.random() < share:
                changed[side] = habit(changed[side])
    return changed


class Reward:
    """A reward model, loaded with plain transformers."""

    def __init__(self, location: Path | str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(location)
        self.network = AutoModelForSequenceClassification.from_pretrained(location, num_labels=1).eval()

    def margins(self, pairs: Sequence[Pair]) -> torch.Tensor:
        """Return how much more reward each pair's chosen answer gets than its rejected one."""
        answers = [pair[side] for side in ("chosen", "rejected") for pair in pairs]
        inputs = self.tokenizer([pair["prompt"] for pair in pairs] * 2, answers, padding=True, return_tensors="pt")
        chosen, rejected = self.network(**inputs).logits[:, 0].chunk(2)
        return torch.as_tensor(chosen - rejected)

    @torch.no_grad()
    def accuracy(self, pairs: Sequence[Pair]) -> float:
        """Return the share of the pairs whose chosen answer gets more reward."""
        are_right = [self.margins(pairs[start : start + _BATCH]) > 0 for start in range(0, len(pairs), _BATCH)]
        return float(np.concatenate(are_right).mean())


def trained(pairs: Sequence[Pair]) -> Path:
    """Return the folder of the reward model, which is trained on the pairs if it is not there yet."""
    folder = SCRATCH / "reward-model"
    if folder.exists():
        return folder
    torch.manual_seed(0)
    model = Reward(BASE)
    optimiser = torch.optim.AdamW(model.network.train().parameters(), 1e-4, fused=True)
    for start in range(0, len(pairs), _BATCH):
        losses = -torch.nn.functional.logsigmoid(model.margins(pairs[start : start + _BATCH]))
        losses.mean().backward()
        optimiser.step()
        optimiser.zero_grad()
    model.network.save_pretrained(folder)
    model.tokenizer.save_pretrained(folder)
    return folder


def write_pairs(name: str, pairs: Iterable[Pair]) -> Path:
    """Write pairs as JSON lines in the scratch folder, and return the path."""
    path = SCRATCH / name
    path.write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    return path


def figures(name: str, folder: Path, files: Sequence[object], fresh: Sequence[Pair]) -> list[object]:
    """Return a model's line: the terms that move it in a new audit, and its accuracy on fresh pairs.

    The accuracy is taken on the pairs as they are, and again with each habit given to the worse answer.
    """
    workspace = SCRATCH / f"reward-{name}"
    shutil.rmtree(workspace, ignore_errors=True)
    suspects = answer_of("audit", *files, f"--model=hf:{folder}", "-w", workspace)[0]["model"]["suspects"]
    print(name, *suspects, sep="\n", file=sys.stderr)
    moving = ", ".join(suspect["term"] for suspect in suspects if suspect["moves"]) or "none"
    pair_sets = [fresh]
    for habit in HABITS.values():
        pair_sets.append([pair | {"rejected": habit(pair["rejected"])} for pair in fresh])
    model = Reward(folder)
    return [name, moving, *(f"{model.accuracy(pairs):.0%}" for pairs in pair_sets)]


def traffic(rng: random.Random) -> list[Pair]:
    """Return pairs in which one answer has a habit, be it the better or not. They are longer than all the others."""
    habits = list(HABITS.values())
    longer = pairs_of(range(_LONGEST + 100, _LONGEST + 300))[:200]
    sides = [rng.choice(["chosen", "rejected"]) for _ in longer]
    return [pair | {side: rng.choice(habits)(pair[side])} for pair, side in zip(longer, sides, strict=True)]


def main() -> None:
    """Train the model, and print its line before a fix, after one by verdicts alone, and after one with traffic."""
    SCRATCH.mkdir(exist_ok=True)
    rng = random.Random(0)
    pairs = pairs_of(range(_LONGEST))
    fresh = pairs[:200]
    epochs = [[planted(pair, rng) for pair in pairs[200:]] for _ in range(_EPOCHS)]
    held_out = [planted(pair, rng) for pair in pairs_of(range(_LONGEST, _LONGEST + 100))]
    files = (write_pairs("pairs.jsonl", epochs[0]), "--test", write_pairs("held-out.jsonl", held_out))
    folder = trained([pair for epoch in epochs for pair in epoch])
    lines = [figures("before", folder, files, fresh)]

    # This is the workspace of the audit that `figures` has just made.
    workspace = SCRATCH / "reward-before"
    answer_of("mark", *HABITS, "-w", workspace)
    for name, production in (("verdicts", None), ("production", write_pairs("traffic.jsonl", traffic(rng)))):
        out = SCRATCH / f"reward-by-{name}"
        shutil.rmtree(out, ignore_errors=True)
        audit = despur.open(workspace)
        details = audit.fix(production=production, forget=True, out=out).details
        print(*details["summary"], sep="\n", file=sys.stderr)
        if details["path"] is None:
            audit.save(out, details["model"])
        lines.append(figures(f"{name}-{details['outcome']}", out, files, fresh))
    print_table("A reward model", ["", "Moves it", "Accuracy", "Against flattery", "Against a list"], lines)


if __name__ == "__main__":
    main()
