"""Makes the pictures in docs/images from the demo."""

import asyncio
import os
import tempfile
from pathlib import Path

from despur import core, tui
from tests.driving import Driver

from .measuring import answer_of

IMAGES = Path(__file__).parent.parent / "docs" / "images"


async def take(name: str, workspace: Path, size: tuple[int, int], keys: str, awaited: str) -> None:
    async with tui.DespurApp(workspace, core.opening.Allowed()).run_test(size=size) as pilot:
        await (driver := Driver(pilot)).settle()
        await driver.press(*keys)
        await driver.until(awaited)
        while "updating" in driver.text:
            await pilot.pause(0.1)
        (IMAGES / f"{name}.svg").write_text(pilot.app.export_screenshot(simplify=True), "utf-8")


async def main() -> None:
    os.environ.pop("NO_COLOR", None)
    os.environ["COLORTERM"] = "truecolor"
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        answer_of("demo", "--no-trial", "-w", workspace := Path(scratch))
        await take("fix", workspace, (100, 28), "Fx", "rows labelled")
        await take("candidates", workspace, (132, 34), "1", "Flips")
        answer_of("trial", "-w", workspace)
        await take("trial", workspace, (100, 30), "6", "Repair by")


if __name__ == "__main__":
    asyncio.run(main())
