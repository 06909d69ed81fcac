"""The workspace: its files, its log, the user's rows and the stored models. `Project` is the way in."""
