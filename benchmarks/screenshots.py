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
        (IMAGES / f"{name}.svg").write_text(pilot.app.export_screenshot(simplify=True), "utf-8")


async def main() -> None:
    os.environ.pop("NO_COLOR", None)
    os.environ["COLORTERM"] = "truecolor"
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        answer_of("demo", "--no-trial", "-w", workspace := Path(scratch))
        await take("candidates", workspace, (132, 34), "xk", "Flips")
        await take("scores", workspace, (100, 28), "2", "outlier")
        answer_of("trial", "-w", workspace)
        await take("trial", workspace, (100, 30), "6", "Repair by")
        await take("sentence", workspace, (100, 17), "4The soup was stale, but we had a patio table.", "after")


if __name__ == "__main__":
    asyncio.run(main())
