"""Stored models: those of a workspace, saved folders and their gates."""
