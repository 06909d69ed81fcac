"""One module or package a command, with its request. These are all that a front end runs."""
