"""Work that goes on after the app has closed."""

from ..execution.jobs import Job, JobReporter, Jobs

__all__ = ["Job", "JobReporter", "Jobs"]
