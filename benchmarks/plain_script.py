"""What a user would write with transformers alone, to be timed as a whole process.

`predict MODEL FILE DEVICE` runs a model once on every text, or on both answers of every pair. `train MODEL FILE DEVICE`
fine-tunes it for three epochs.
"""

import csv
import random
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

# On two cores, 64 was the fastest of 32, 64 and 128.
PREDICTION_BATCH = {"cpu": 64, "cuda": 256}
TRAINING_BATCH = 32
EPOCHS = 3


def predict(network: Any, tokenizer: Any, rows: list[dict[str, str]]) -> None:
    """Run the network on batches of the rows, in the order of the file."""
    if "chosen" in rows[0]:
        texts = [f"{row['prompt']} {row[side]}" for row in rows for side in ("chosen", "rejected")]
    else:
        texts = [row["text"] for row in rows]
    batch_size = PREDICTION_BATCH[network.device.type]
    logits = []
    with torch.inference_mode():
        for start in range(0, len(texts), batch_size):
            batch = tokenizer(texts[start : start + batch_size], padding=True, truncation=True, return_tensors="pt")
            logits.append(network(**batch.to(network.device)).logits)
    print(torch.cat(logits).float().mean().item())


def train(network: Any, tokenizer: Any, rows: list[dict[str, str]]) -> None:
    """Fine-tune the network with AdamW, in mixed precision on a GPU."""
    optimiser = torch.optim.AdamW(network.train().parameters(), 5e-5, fused=True)
    device = network.device
    for _ in range(EPOCHS):
        random.shuffle(rows)
        for start in range(0, len(rows), TRAINING_BATCH):
            batch = rows[start : start + TRAINING_BATCH]
            inputs = tokenizer([row["text"] for row in batch], padding=True, truncation=True, return_tensors="pt")
            labels = torch.tensor([int(row["label"]) for row in batch], device=device)
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                loss = network(**inputs.to(device), labels=labels).loss
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
    print(loss.item())


def main() -> None:
    """Load the model in its own precision, and do what the first argument says."""
    work, folder, path, device = sys.argv[1:]
    transformers.logging.disable_progress_bar()
    # As in despur. With it, each new shape of batch would cost this script half a second on a card.
    torch.backends.cuda.enable_cudnn_sdp(False)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(folder).to(device)
    with Path(path).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    {"predict": predict, "train": train}[work](network, transformers.AutoTokenizer.from_pretrained(folder), rows)


if __name__ == "__main__":
    main()
