"""The Python API. Each call makes the request of a command, and gives its result as a table."""
