"""What several use cases need of a workspace: its models, further files, and whether a result is out of date."""
