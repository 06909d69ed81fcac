"""Drives the app through Textual's pilot, and reads what is on its screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from despur.core.compute.resources import Resources
from despur.tui.app import DespurApp


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        """With runs of spaces and line breaks as one space."""
        return " ".join(" ".join(self.lines).split())

    @property
    def cursor(self):
        return " ".join(next(line for line in self.lines if "▶" in line).partition("▶")[2].split())

    @property
    def messages(self):
        return " ".join(notification.message for notification in self.app._notifications)

    async def settle(self):
        await self.pilot.pause()
        while unfinished := [
            worker for worker in self.app.workers if not worker.is_finished and worker.group != "flips"
        ]:
            await asyncio.gather(*(worker.wait() for worker in unfinished), return_exceptions=True)
            await self.pilot.pause()

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()
        return self.text

    async def enter(self, text):
        """Replaces what a prompt holds, and accepts it."""
        await self.pilot.press("end", "ctrl+u", *text)
        return await self.press("enter")

    async def until(self, text, seconds=60):
        """For what a job or a timer brings."""
        deadline = time.monotonic() + seconds
        while text not in self.text + self.messages:
            assert time.monotonic() < deadline, "\n".join([*self.lines, self.messages])
            await self.pilot.pause(0.05)
        await self.settle()
        return self.text


@asynccontextmanager
async def running(cli, size=(80, 24)):
    async with DespurApp(cli.workspace, Resources()).run_test(size=size) as pilot:
        await (driver := Driver(pilot)).settle()
        yield driver
