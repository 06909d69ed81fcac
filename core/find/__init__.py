"""The detectors. Each module has `rank`, and is named in registry.py."""
