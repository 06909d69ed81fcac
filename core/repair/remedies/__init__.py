"""The remedies. Each module has `repair`, and is named in registry.py."""
