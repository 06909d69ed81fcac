"""One module a command. Its `run` takes the session and the command's request, and returns an `Answer`."""
