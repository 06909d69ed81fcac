"""The remedies that change training data. Each is a module with a function `repair`, and is listed in registry.py."""
