"""NLTK's Snowball stemmer is the twin of the English one here, and stored stems keep their meaning."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem.snowball import SnowballStemmer

from despur.core.corpus import english_stems
from despur.core.corpus.english_stems import stem
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.terms.parser import term_of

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


@pytest.mark.later
def test_real_and_irregular_words_get_nltks_stems(data):
    words = {*re.findall(r"[\w'’]+", (data / "imdb/train.tsv").read_text()), *english_stems._IRREGULAR}
    assert len(words) > 20_000
    assert [word for word in words if stem(word) != TWIN(word)] == []


@pytest.mark.parametrize(
    ("language", "spelling", "matched", "unmatched"),
    [
        ("english", "university*", ["universities", "universe", "universal"], ["unit"]),
        ("english", "emergency*", ["emergencies", "emerging"], ["merge"]),
        ("english", "added*", ["adding", "ads"], ["add", "adds"]),
        ("english", "realization*", ["realizations"], ["realize", "realized"]),
        ("german", "abbildet*", ["abbildet"], ["abbild"]),
        ("danish", "usa*", ["usa"], ["usa's"]),
    ],
)
def test_a_stored_stem_still_matches_the_same_words(language, spelling, matched, unmatched):
    """Other releases of Snowball group these words otherwise, and a verdict stores only the spelling."""
    words = [*matched, *unmatched]
    rows = Rows.of(Texts.of(words), Tokenizer(language=language))
    term = term_of(rows, spelling)
    assert term.spelling == spelling
    assert [words[row] for row in term.rows(rows)] == matched
