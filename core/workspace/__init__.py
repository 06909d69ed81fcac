"""Storage only: settings, the verdict log, trial records, and the cache of derived files."""
