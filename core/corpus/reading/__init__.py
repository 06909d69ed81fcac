"""From the files that people have to labelled text."""
