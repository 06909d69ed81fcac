"""The public corpora, from the folder that DESPUR_DATA names."""

import os
import tarfile
from functools import cache
from pathlib import Path

from despur.core.corpus.corpus import Corpus, Dataset
from despur.core.corpus.loading import read_corpus
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.files.options import ReadOptions, pair_inputs

DATA = (Path(__file__).parent.parent / os.environ.get("DESPUR_DATA", "../shared/data")).resolve()
DAVIDSON = DATA / "davidson/labeled_data.csv"
DISASTER = DATA / "disaster/socialmedia-disaster-tweets-DFE.csv"
SST2, SST2_DEV = DATA / "sst2/train.tsv", DATA / "sst2/dev.tsv"
CIVIL = DATA / "civil/sentences.csv"
DISASTER_OPTIONS = ("--text=text", "--label=choose_one", "--labels-keep=Relevant", "--labels-keep=Not Relevant")


@cache
def dataset(name: str) -> Dataset:
    """Read a public corpus by its short name."""
    hateval = pair_inputs(
        [DATA / "hateval/train_text.txt"], [DATA / "hateval/test_text.txt"], [DATA / "hateval/train_labels.txt"]
    )
    sources = {
        "disaster": (pair_inputs([DISASTER]), ReadOptions(("text",), "choose_one", None, ("Relevant", "Not Relevant"))),
        "davidson": (pair_inputs([DAVIDSON]), ReadOptions(("tweet",), "class", positive="2")),
        "hateval": (hateval, ReadOptions()),
        "sst2": (pair_inputs([SST2], [SST2_DEV]), ReadOptions()),
        "youtube": (pair_inputs(sorted(DATA.glob("youtube/*.csv"))), ReadOptions()),
        "snli": (pair_inputs([DATA / "snli/train.tsv"]), ReadOptions()),
        "sick": (
            pair_inputs([DATA / "sick/SICK_train.txt"]),
            ReadOptions(("sentence_A", "sentence_B"), "entailment_judgment"),
        ),
        "imdb": (pair_inputs([DATA / "imdb/train.tsv"]), ReadOptions(("Text",), "Sentiment")),
        "injections": (pair_inputs([DATA / "injections/deepset_train.parquet"]), ReadOptions()),
        "hc3": (pair_inputs([DATA / "hc3/hc3_sample_500.csv"]), ReadOptions(("text",), "label")),
        "civil": (pair_inputs([CIVIL]), ReadOptions(("text",), "label")),
    }
    inputs, options = sources[name]
    return read_corpus(inputs, options).dataset()


def load(name: str, seed: int = 0, style: str = "default") -> Corpus:
    """Return a public corpus, tokenized in that style and split by that seed."""
    return Corpus.build(dataset(name), Tokenizer(style), seed=seed)


def unpack_newsgroups(folder: Path) -> tuple[Path, Path]:
    """Unpack 20 Newsgroups, and return the folders of its training rows and of its test rows."""
    with tarfile.open(DATA / "20news/20news-bydate.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    [train] = folder.rglob("*train")
    [test] = folder.rglob("*test")
    return train, test
