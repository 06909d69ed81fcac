"""Makes the pictures in docs/images from the demo."""

import asyncio
import os
import tempfile
from pathlib import Path

from despur import tui
from despur.core.commands.demo import SHORTCUT, production_reviews
from despur.core.compute.resources import Resources
from tests.support.driving import Driver

from .measuring import answer_of

IMAGES = Path(__file__).parent.parent / "docs" / "images"


async def caught_up(driver: Driver) -> None:
    while "updating" in driver.text:
        await driver.pilot.pause(0.1)
    await driver.settle()


async def label(driver: Driver, rows: int) -> None:
    """Give rows the labels that they were made from."""
    truth = production_reviews()
    await driver.until("Which label is right")
    await caught_up(driver)
    for _ in range(rows):
        await driver.press("b" if truth[driver.app.screen._upcoming[0].texts[0]] == "good" else "a")


async def take(name: str, workspace: Path, size: tuple[int, int], key: str, awaited: str) -> None:
    async with tui.DespurApp(workspace, Resources()).run_test(size=size) as pilot:
        await (driver := Driver(pilot)).settle()
        await driver.press(key)
        await driver.until(awaited)
        if name == "fix":
            await label(driver, 8)
        (IMAGES / f"{name}.svg").write_text(pilot.app.export_screenshot(simplify=True), "utf-8")


async def main() -> None:
    os.environ.pop("NO_COLOR", None)
    os.environ["COLORTERM"] = "truecolor"
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        answer_of("demo", "--no-trial", "-w", workspace := Path(scratch))
        await take("fix", workspace, (100, 28), "1", "x marks")
        await take("candidates", workspace, (132, 34), "2", "Flips")
        answer_of("mark", SHORTCUT, "-w", workspace)
        answer_of("trial", "-w", workspace)
        await take("trial", workspace, (100, 30), "4", "Repair by")


if __name__ == "__main__":
    asyncio.run(main())
