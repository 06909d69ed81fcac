"""The tokenizer's kernel, held to examples and to a slow and readable twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from despur.core import threads
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Shape, Tokenizer
from despur.core.corpus.tokens import tokenize
from tests.support.strategies import texts
from tests.support.twins import tokenizer as twin


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t PANIC!!! it's al-Shabaab", ["don't", "panic", "!", "it's", "al", "-", "shabaab"]),
        ("see http://T.co/a?b=1&amp;c. Now", ["see", "http://t.co/a?b=1&c", ".", "now"]),
        ("@Bob #Fire#2 me@host.org", ["@bob", "#fire", "#2", "me", "@", "host", ".", "org"]),
        ("a &amp; b&#128514;&#128514; caf&eacute;", ["a", "&", "b", "😂", "café"]),
        ("Straße ＦＩＲＥ cafe\u0301 3.14, 1,000.", ["strasse", "fire", "café", "3.14", ",", "1,000", "."]),
        ("很好吃！ok", ["很", "好", "吃", "!", "ok"]),
        ("👩‍👩‍👧👍🏽❤️🇸🇪", ["👩‍👩‍👧", "👍🏽", "❤", "🇸🇪"]),
        ("fr\u200bee hy\u00adphen\ufeff", ["fr", "<invisible>", "ee", "hyphen", "<invisible>"]),
        (" \n", []),
    ],
)
def test_default_tokens(text, words):
    assert Tokenizer().words(text) == words


def test_the_thesis_deletes_punctuation():
    assert Tokenizer("thesis").words("Al-Shabaab -- É!x") == ["alshabaab", "éx"]


def test_arras_drops_the_header():
    assert Tokenizer("arras", drop_header=True).words("From: x\n\nU.S. e-mail 42 don't") == ["u.s", "e-mail", "don't"]
    assert Tokenizer("arras", cased=True).words("NASA Mars") == ["NASA", "Mars"]


@given(texts)
def test_default_equals_its_twin(text):
    tokens = [
        (word, *span) for word, span in zip(Tokenizer().words(text), Tokenizer().spans(text).tolist(), strict=True)
    ]
    assert tokens == twin.default(text)


@given(st.text("aZ_wW09 .,:/'&#@!é", max_size=40))
def test_the_fast_paths_for_ascii_equal_the_twin(text):
    rows = Texts.of([text, "room to read eight bytes ahead"])
    tokens = tokenize(rows, Tokenizer()).take(np.array([0]))
    assert [tokens.vocabulary.words[word] for word in tokens.ids] == [word for word, _, _ in twin.default(text)]


@pytest.mark.parametrize("word", ["a", "A", "Ab", "AB", "aB", "A1", "A_B", "DON'T", "Don't", "ABCDEFG", "ABCDEFGHi"])
def test_a_shape_does_not_depend_on_the_path_that_reads_it(word):
    first, between, _, last = tokenize(Texts.of([f"{word} {word} paddingpadding {word}"]), Tokenizer()).shapes
    assert first == between == last


@given(texts)
def test_the_presets_equal_their_twins(text):
    text = text.replace("Σ", "")  # Python lowers it by its place in the word.
    assert Tokenizer("thesis").words(text) == twin.thesis(text)
    assert Tokenizer("arras", drop_header=True).words(text) == twin.arras(text)


@given(st.lists(texts, max_size=6))
def test_a_row_does_not_see_its_neighbours(rows):
    tokens = tokenize(Texts.of(rows), Tokenizer())
    words = [[tokens.vocabulary.words[word] for word in ids] for ids in np.split(tokens.ids, tokens.offsets[1:-1])]
    assert words[: len(rows)] == [[word for word, _, _ in twin.default(row)] for row in rows]


@given(st.binary(max_size=40), st.sampled_from(["default", "thesis", "arras"]))
def test_bytes_that_are_not_utf8_still_give_words(content, style):
    tokens = tokenize(Texts(np.frombuffer(content, np.uint8), np.array([0, len(content)])), Tokenizer(style))
    assert len(tokens.vocabulary.words) == len(set(tokens.ids.tolist()))


def test_threads_do_not_change_the_ids(monkeypatch):
    rows = Texts.of(f"Word{number % 5_000} é{number % 77} averyveryverylongword{number}" for number in range(20_000))
    by_threads = []
    for count in (1, 5):
        monkeypatch.setattr(threads, "_limit", count)
        by_threads.append(tokenize(rows, Tokenizer()))
    assert np.array_equal(by_threads[0].ids, by_threads[1].ids)
    assert by_threads[0].vocabulary.words == by_threads[1].vocabulary.words
    assert len(by_threads[0].vocabulary) == 25_077


def test_shapes_keep_the_capitals():
    tokens = tokenize(Texts.of(["fire Fire FIRE I INTERNATIONAL ÉTÉ Élan McDonald padding"]), Tokenizer())
    title = Shape.CAPITALISED
    capitals = Shape.CAPITALS
    assert tokens.shapes.tolist() == [0, title, capitals, title, capitals, capitals, title, title, 0]


def test_a_word_has_an_id_for_each_field():
    tokens = tokenize(Texts.of(["a b", "b", "", "a"], ["one", "two"]), Tokenizer())
    assert [tokens.vocabulary.spellings[word] for word in tokens.ids] == ["one:a", "one:b", "two:b", "two:a"]
    assert tokens.cell_offsets.tolist() == [0, 2, 3, 3, 4]
