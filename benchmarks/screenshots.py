"""Makes the pictures in docs/images from the demo."""

import asyncio
import os
import tempfile
from pathlib import Path

from despur import core, tui
from despur.core.audit.demo import production_reviews
from tests.driving import Driver

from .measuring import answer_of

IMAGES = Path(__file__).parent.parent / "docs" / "images"


async def caught_up(driver: Driver) -> None:
    while "updating" in driver.text:
        await driver.pilot.pause(0.1)
    await driver.settle()


async def label(driver: Driver, workspace: Path, rows: int) -> None:
    """With the labels that the demo's rows were made from."""
    audit, truth = core.opening.open_audit(workspace), dict(production_reviews())
    await caught_up(driver)
    for number in range(1, rows + 1):
        await driver.press("y" if truth[core.labelling.queue(audit).upcoming[0][0]] == "good" else "n")
        if number % 30 == 0:
            await caught_up(driver)


async def take(name: str, workspace: Path, size: tuple[int, int], key: str, awaited: str) -> None:
    async with tui.DespurApp(workspace, core.opening.Allowed()).run_test(size=size) as pilot:
        await (driver := Driver(pilot)).settle()
        await driver.press(key)
        await driver.until(awaited)
        if name == "fix":
            await driver.press("x")
            await label(driver, workspace, 180)
        (IMAGES / f"{name}.svg").write_text(pilot.app.export_screenshot(simplify=True), "utf-8")


async def main() -> None:
    os.environ.pop("NO_COLOR", None)
    os.environ["COLORTERM"] = "truecolor"
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        answer_of("demo", "--no-trial", "-w", workspace := Path(scratch))
        await take("fix", workspace, (100, 28), "F", "x marks")
        await take("candidates", workspace, (132, 34), "1", "Flips")
        answer_of("trial", "-w", workspace)
        await take("trial", workspace, (100, 30), "6", "Repair by")


if __name__ == "__main__":
    asyncio.run(main())
