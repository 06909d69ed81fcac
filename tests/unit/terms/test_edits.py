"""Terms are spelled, found and edited alike in ids and in text."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from despur import TermFilter, keep_mask
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.errors import InputError
from despur.core.terms.edits import Edit
from despur.core.terms.parser import canonical, parse, term_of
from despur.core.terms.phrase import Phrase
from despur.core.terms.spelling import Speller
from tests.support.strategies import texts
from tests.support.twins import counting as twin

SPELLER = Speller(Tokenizer())
ROWS = ["Suicide bomber BOMBED it!!", "bombs at http://www.t.co/x @bob #Bomb", "suicide, bomber 12\u200b", "很好吃"]


def rows_of(cells, fields=("text",)):
    """Tokenise some cells with the default tokenizer."""
    return Rows.of(Texts.of(cells, fields), Tokenizer())


def holders(rows, term):
    """Return the numbers of the rows that hold the term."""
    return term_of(rows, term).rows(rows).tolist()


def words_of(rows):
    """Return each row's tokens as words."""
    tokens = rows.tokens
    return [[tokens.vocabulary.words[word] for word in ids] for ids in np.split(tokens.ids, tokens.offsets[1:-1])]


@pytest.mark.parametrize(
    ("typed", "spelled", "rows"),
    [
        ("SUICIDE", "suicide", [0, 2]),
        (" suicide   Bomber ", "suicide bomber", [0]),
        ("bomb*", "bomb*", [0, 1]),
        ("suicide*", "suicide*", [0, 2]),
        ("!!!", "!", [0]),
        ("*", "*", []),
        ("#BOMB", "#bomb", [1]),
        ("<URL>", "<url>", [1]),
        ("<url:WWW.t.co>", "<url:t.co>", [1]),
        ("<url:co>", "<url:co>", []),
        ("<mention>", "<mention>", [1]),
        ("<number>", "<number>", [2]),
        ("<caps>", "<caps>", [0]),
        ("<invisible>", "<invisible>", [2]),
        ("好 吃", "好吃", [3]),
        ("好 *", "好 *", []),
        ("al - shabaab", "al-shabaab", []),
        ("! bombs", "! bombs", []),
    ],
)
def test_every_kind_of_term(typed, spelled, rows):
    assert canonical(SPELLER, typed) == spelled
    assert holders(rows_of(ROWS), typed) == rows


def test_terms_of_a_pair_go_by_field():
    rows = rows_of(["not here", "is", "is", "not here", "not", "here"], ("first", "Second"))
    assert [holders(rows, term) for term in ("not here", "second:not", "first:not")] == [
        [0, 1],
        [1],
        [0, 2],
    ]
    assert canonical(Speller(Tokenizer(), ("first", "Second")), "SECOND:Not") == "Second:not"
    assert canonical(Speller(Tokenizer(), ("问", "答")), "问 : 好") == "问 : 好"


@pytest.mark.parametrize("term", ["", "  ", "a " * 1_001])
def test_a_term_of_no_sense_is_refused(term):
    with pytest.raises(InputError, match="A term"):
        parse(SPELLER, term)


@given(texts.filter(str.strip))
def test_spelling_a_term_is_stable(text):
    spelled = canonical(SPELLER, text)
    assert canonical(SPELLER, spelled) == spelled


@given(texts, st.integers(0, 30), st.integers(1, 3))
def test_any_run_of_tokens_can_be_spelled_and_found(text, start, size):
    rows = rows_of([text])
    [words] = words_of(rows)
    if phrase := words[start % max(len(words), 1) :][:size]:
        spelled = SPELLER.join(phrase)
        assert isinstance(parse(SPELLER, spelled), Phrase)
        assert term_of(rows, spelled).spans(rows).starts.tolist() == twin.starts_of(words, phrase)


@given(
    st.lists(texts, min_size=1, max_size=3),
    st.integers(0, 30),
    st.integers(1, 2),
    st.sampled_from(["delete", "mask", "insert"]),
)
def test_an_edit_does_to_text_what_it_does_to_ids(cells, start, size, action):
    rows = rows_of(cells)
    words = [word for row in words_of(rows) for word in row] or ["x"]
    phrase = words[start % len(words) :][:size]
    edited = Edit(action, (SPELLER.join(phrase),), (1.0,)).apply(rows)
    assert words_of(Rows.of(edited.texts, Tokenizer())) == words_of(edited)
    if action == "delete":
        bare = Edit(action, (SPELLER.join(phrase),), tidy=False).apply(rows)
        assert words_of(bare) == [twin.without(row, [phrase]) for row in words_of(rows)]


@pytest.mark.parametrize(
    ("action", "terms", "text", "edited"),
    [
        ("delete", ["fire"], "Fire!  A big FIRE, here\tnow", "A big, here\tnow"),
        ("delete", ["!"], "a!b", "a  b"),
        ("delete", ["a b"], "a a b b c", "c"),
        ("delete", ["好"], "很好吃", "很吃"),
        ("delete", ["zoé"], "zoe\u0301@mail", "  @ mail"),
        ("delete", ["zoé"], "zo&eacute;@mail", "  @ mail"),
        ("delete", ["<caps>"], "SO Very BAD", "so Very bad"),
        ("mask", ["big fire", "<url>"], "A Big Fire: http://a.b/c", "A xxmask: xxmask"),
        ("mask", ["a"], "a a", "xxmask xxmask"),
    ],
)
def test_edits_leave_the_rest_of_the_text(action, terms, text, edited):
    assert Edit(action, tuple(terms)).apply(rows_of([text, "Same  &amp; same"])).texts.cells() == [
        edited,
        "Same  &amp; same",
    ]


def test_insertion_goes_into_the_named_field():
    edited = Edit("insert", ("two:x",), (1.0,)).apply(rows_of(["a", "", "", ""], ("one", "two")))
    assert edited.texts.cells() == ["a", "x", "", "x"]


@pytest.mark.parametrize(
    "spellings",
    [
        ("indirim", "İndirim", "İNDİRİM"),
        ("kız", "KIZ"),
        ("έκπτωση", "ΕΚΠΤΩΣΗ"),
        ("جميل", "جمـــيل", "جَمِيل"),
        ("שלום", "שָׁלוֹם"),
        ("замок", "за\u0301мок"),
        ("free", "f\u0336r\u0336ee", "𝐅𝐑𝐄𝐄"),
    ],
    ids=lambda spellings: spellings[0],
)
def test_spellings_of_one_word_are_one_term(spellings):
    assert [holders(rows_of(spellings), term) for term in spellings] == [list(range(len(spellings)))] * len(spellings)


def test_marks_that_make_another_word_are_kept():
    assert len({canonical(SPELLER, word) for word in ("ano", "año", "мой", "мои", "कम", "काम")}) == 6


WORDS = [
    "casualty",
    "casualties",
    "Casual",
    "many",
    "explosion",
    "explosions",
    "exploded",
    "12",
    "http://a.b",
    "BIG",
    "!",
]
sentences = st.lists(st.sampled_from(WORDS), max_size=5).map(" ".join)
typed_terms = st.sampled_from(
    [*WORDS, "casualty*", "casualti*", "explosion*", "explos*", "many casualties", "<url>", "<caps>"]
)


@given(
    st.lists(sentences | texts, min_size=1, max_size=4),
    st.lists(typed_terms, max_size=7),
    st.sampled_from(["delete", "mask"]),
)
def test_a_text_s_result_never_depends_on_its_batch(batch, terms, action):
    step = TermFilter(terms, action).fit()
    assert step.transform(batch) == [step.transform([text])[0] for text in batch]
    assert keep_mask(batch, terms).tolist() == [all(keep_mask([text], [term])[0] for term in terms) for text in batch]


def test_a_stem_needs_no_other_text_and_what_is_missing_is_empty():
    assert TermFilter(["casualty*"]).transform(["many casualties"]) == ["many"]
    assert TermFilter(["a"]).transform(pd.Series(["a b", pd.NA], dtype="string")) == ["b", ""]
