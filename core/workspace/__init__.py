"""A workspace on disk: settings, the verdict log, and all that is derived from them."""
