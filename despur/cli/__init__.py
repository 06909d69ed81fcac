"""The command line. Each module in `commands` takes a request and gives a view, and is imported when it is called."""

import os

# How long a thread of PyTorch spins before it sleeps. Under OpenMP's own 300,000, two programs on the same cores each
# run ten times slower, and not two. OpenMP reads this once, as it is loaded.
_SPIN_COUNT = "1000"


def main() -> None:
    """Run the program."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", _SPIN_COUNT)
    from .main import app

    app(prog_name="despur")
