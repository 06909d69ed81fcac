"""NLTK's Snowball stemmer is the twin of the English one here."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem.snowball import SnowballStemmer

from despur.core.corpus import english_stems
from despur.core.corpus.english_stems import stem

TWIN = SnowballStemmer("english").stem
PIECES = [
    *"abeilosstwxyyé'’",
    *["gener", "commun", "arsen", "ed", "ing", "eed", "ly", "ies", "ied", "sses", "at", "bl", "iz", "pp", "ll"],
    *english_stems._STEP_2,
    *english_stems._STEP_3,
    *english_stems._STEP_4,
]


@settings(max_examples=2_000)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_invented_words_get_nltks_stems(word):
    assert stem(word) == TWIN(word)


def test_real_and_irregular_words_get_nltks_stems(data):
    words = {*re.findall(r"[\w'’]+", (data / "imdb/train.tsv").read_text()), *english_stems._IRREGULAR}
    assert len(words) > 20_000
    assert [word for word in words if stem(word) != TWIN(word)] == []
