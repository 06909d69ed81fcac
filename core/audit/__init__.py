"""The use cases, one file each. They are all that a front end calls."""
