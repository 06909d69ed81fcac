"""`despur jobs`: lists, follows and cancels background work."""

import time
from dataclasses import dataclass
from typing import Annotated, ClassVar

from despur.core.progress import Progress
from despur.core.workspace.jobs import RUNNING, Job, Jobs

from .request import About, Request

_POLL_SECONDS = 0.25


@dataclass(frozen=True, kw_only=True)
class JobsRequest(Request):
    """List the jobs, or show, follow or cancel one."""

    COMMAND: ClassVar[str] = "jobs"

    job: Annotated[
        str | None, About("Show this job's log. The end of an id will do, or: last", "ID", positional=True)
    ] = None
    follow: Annotated[bool, About("Wait for it to end, showing its progress.", short="f")] = False
    cancel: Annotated[bool, About("Stop it.")] = False

    @property
    def is_of_one_job(self) -> bool:
        """Whether one job is meant, which is the last unless another is named."""
        return bool(self.job or self.follow or self.cancel)


def one_job(jobs: Jobs, request: JobsRequest, progress: Progress) -> Job:
    """Return the job that is meant, after it has been cancelled or followed to its end."""
    wanted = request.job or "last"
    job = jobs.cancel(wanted) if request.cancel else jobs.get(wanted)
    while request.follow and job.state == RUNNING:
        progress(f"{job.title}: {job.stage}", job.done)
        time.sleep(_POLL_SECONDS)
        job = jobs.get(job.id)
    return job
