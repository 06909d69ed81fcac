"""The source of every measured figure in the docs. Run each module alone, as `python -m benchmarks.NAME`."""
