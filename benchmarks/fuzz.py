"""Holds the tokenizer, the term parser and the edits to their twins on fresh random text, for so many seconds."""

import sys
import time

from hypothesis import settings

# The examples of one property that are tried before the next has its turn.
EXAMPLES = 2_000
DEFAULT_SECONDS = 600


def main() -> None:
    """Run the property tests in turn until the time is up. The first difference raises."""
    import tests.conftest  # noqa: F401

    # The tests take the profile that is loaded when they are imported.
    settings.register_profile("fuzz", max_examples=EXAMPLES, derandomize=False, deadline=None, database=None)
    settings.load_profile("fuzz")
    from tests.unit.corpus import test_tokenizer
    from tests.unit.terms import test_edits

    members = [*vars(test_tokenizer).values(), *vars(test_edits).values()]
    properties = [member for member in members if hasattr(member, "hypothesis")]
    seconds = float(sys.argv[1]) if sys.argv[1:] else DEFAULT_SECONDS
    end = time.monotonic() + seconds
    runs = 0
    while time.monotonic() < end:
        properties[runs % len(properties)]()
        runs += 1
    print(f"{runs * EXAMPLES:,} examples of {len(properties)} properties, and none failed.")


if __name__ == "__main__":
    main()
