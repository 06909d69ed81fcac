"""The models. Each module has `train` and `restore`, and is named in registry.py."""
