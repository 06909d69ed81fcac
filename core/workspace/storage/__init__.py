"""The files of a workspace, but for its log: settings, rounds, kept rows, and the cache of derived files."""
