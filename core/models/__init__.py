"""The models. The module of each family has `train` and `restore`, and is named in registry.py."""
