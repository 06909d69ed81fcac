"""The view of `despur plant`."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from despur.cli.session import Answer, Session
from despur.cli.views import next_step
from despur.core.commands.plant import PlantRequest, export_planted
from despur.core.display import counted, listed


def run(session: Session, request: PlantRequest) -> Answer:
    """Plant the shortcut, and give the command that audits the result."""
    project = session.open(request)
    planted = export_planted(project, request)

    def view() -> Iterator[Any]:
        changed = counted(planted.rows_changed, "training row")
        yield f"Planted {listed(planted.terms)} toward {planted.label} ({planted.shape}), changing {changed}."
        outline = project.outline()
        command = ["despur", "audit", planted.path, "--test", planted.test_path]
        for column in outline.fields:
            command += ["--text", column]
        command += ["--label", outline.label_column, "-w", "planted"]
        yield from next_step(shlex.join(command), "is it found?")

    return Answer(asdict(planted), view)
