"""Patches a model: tunes it on a few of the user's rows, and scores those rows by models that did not see them."""
