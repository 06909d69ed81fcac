"""Options that only change how a command's result is shown, or where its work runs. They are in no request."""

from typing import Annotated

from despur.core.commands.request import About

Details = Annotated[bool, About("Show the full evidence too.")]
Cluster = Annotated[str | None, About("A Dask scheduler to run on.", "ADDRESS")]
