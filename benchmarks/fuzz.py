"""Holds the tokenizer, the term parser and the edits to their twins on fresh random text, for so many seconds."""

import sys
import time

from hypothesis import settings

EXAMPLES = 2_000


def main() -> None:
    import tests.conftest  # noqa: F401

    # The tests take the profile that is loaded when they are imported.
    settings.register_profile("fuzz", max_examples=EXAMPLES, derandomize=False, deadline=None, database=None)
    settings.load_profile("fuzz")
    from tests.unit.corpus import test_tokenizer
    from tests.unit.terms import test_edits as test_terms_and_edits

    properties = [
        own
        for module in (test_tokenizer, test_terms_and_edits)
        for own in vars(module).values()
        if hasattr(own, "hypothesis")
    ]
    end, runs = time.monotonic() + float(sys.argv[1] if sys.argv[1:] else 600), 0
    while time.monotonic() < end:
        properties[runs % len(properties)]()
        runs += 1
    print(f"{runs * EXAMPLES:,} examples of {len(properties)} properties, and none failed.")


if __name__ == "__main__":
    main()
