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
    """Wait until the app has no refit running."""
    while "updating" in driver.text:
        await driver.pilot.pause(0.1)
    await driver.settle()


async def label(driver: Driver, rows: int) -> None:
    """Give rows the labels that they were made from."""
    truth = production_reviews()
    await driver.until("Which label is right")
    await caught_up(driver)
    for _ in range(rows):
        text = driver.app.screen._upcoming[0].texts[0]
        await driver.press("b" if truth[text] == "good" else "a")


async def take(
    name: str, workspace: Path, size: tuple[int, int], key: str, awaited: str, labelled_rows: int = 0
) -> None:
    """Open the app, press a key, and save the screen as `name` once it shows the awaited text."""
    async with tui.DespurApp(workspace, Resources()).run_test(size=size) as pilot:
        driver = Driver(pilot)
        await driver.settle()
        await driver.press(key)
        await driver.until(awaited)
        if labelled_rows:
            await label(driver, labelled_rows)
        (IMAGES / f"{name}.svg").write_text(pilot.app.export_screenshot(simplify=True), "utf-8")


async def main() -> None:
    """Take the three pictures, in full colour whatever the terminal."""
    os.environ.pop("NO_COLOR", None)
    os.environ["COLORTERM"] = "truecolor"
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch)
        answer_of("demo", "--no-trial", "-w", workspace)
        await take("fix", workspace, (100, 28), "1", "x marks", labelled_rows=8)
        await take("candidates", workspace, (132, 34), "2", "Flips")
        answer_of("mark", SHORTCUT, "-w", workspace)
        answer_of("trial", "-w", workspace)
        await take("trial", workspace, (100, 30), "4", "Repair by")


if __name__ == "__main__":
    asyncio.run(main())
