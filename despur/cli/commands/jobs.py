"""The view of `despur jobs`."""

from despur.cli.session import Answer, Session
from despur.core.commands.jobs import JobsRequest, one_job
from despur.core.display import shortened
from despur.core.report.figures import Sheet
from despur.core.workspace.jobs import Job, Jobs


def run(session: Session, request: JobsRequest) -> Answer:
    """List the jobs, or show one with its log."""
    jobs = Jobs(session.folder)
    if request.is_of_one_job:
        job = one_job(jobs, request, session.progress)
        log = job.log()
        return Answer({"jobs": [job.to_json() | {"log": log}]}, lambda: [_sheet([job]), "", *log.splitlines()])
    every_job = jobs.all()
    if not every_job:
        # This fails if the folder is no workspace, which may be the reason.
        session.open(request)
        return Answer({"jobs": []}, lambda: ["No job has been started."])
    return Answer({"jobs": [job.to_json() for job in every_job]}, lambda: [_sheet(every_job)])


def _sheet(jobs: list[Job]) -> Sheet:
    rows = [[job.id, shortened(job.title, 30), job.state, job.progress] for job in jobs]
    return Sheet("", ["Id", "Job", "State", "Progress"], rows)
