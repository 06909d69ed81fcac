"""One file a form of file, which both reads and writes it."""
