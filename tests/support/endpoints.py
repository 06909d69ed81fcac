"""What the tests of served models share."""

from tests.conftest import FILLER, generated_rows

ROWS = [(f"{word} cue{label}", label) for word, (_, label) in zip(FILLER, generated_rows(40), strict=True)]
