"""Reads the user's files into tables, and writes edited rows back in the shape that their file had.

Reading has two stages. `forms.read_table` tells a file's format from its content, and that format's module
(`delimited`, `json_rows`, `parquet` and so on) returns a `FileTable`. `parts.read_parts` then chooses the text and the
label, and applies the conventions of other tools, such as preference pairs, chat logs and Label Studio's exports.

To write back, each format has an `original.Original`, which keeps the rows as they stand in the file.
"""
