"""Submitting, showing and cancelling jobs."""

import secrets
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any, Protocol

from mtbayes.engine.call import Body, Call
from mtbayes.engine.operation import Operation, no_work, operation
from mtbayes.errors import TooManyJobs, Unavailable
from mtbayes.jobs.embedded import EmbeddedQueue
from mtbayes.jobs.records import Job, State, pending_jobs
from mtbayes.jobs.schemas import RUNNABLE, JobReply, JobRequest, NamedJob, with_time_limit
from mtbayes.progress import checkpoint
from mtbayes.schemas.base import documented_as, model_named_by, timestamp, to_json
from mtbayes.storage.workspace import Storage, Workspace

TAG = "Jobs"
JobJson = Annotated[Body, documented_as(JobReply)]


class Queue(Protocol):
    storage: Storage

    def start(self) -> None: ...
    def stop(self) -> None: ...
    def check(self) -> None: ...
    def announce(self, job: Job) -> None: ...
    def admission(self, owner: str) -> AbstractContextManager[object]:
        """A lock that one submission of this owner holds at a time, among all workers and replicas."""


def open_queue(storage: Storage) -> Queue:
    if storage.settings.redis_url is None:
        return EmbeddedQueue(storage)
    from mtbayes.jobs.redis_queue import RedisQueue

    return RedisQueue(storage, storage.settings.redis_url.get_secret_value())


@dataclass
class Terms:
    """What the server needs to know of a valid submission."""

    operation: str
    time_limit_seconds: float | None
    model_id: str | None


@operation("jobs", TAG, work=no_work, cached=False)  # type: ignore[type-var]
def submit_job(request: JobRequest, workspace: Workspace) -> Terms:
    """Run an operation in the background. Once accepted, it outlives a crash of the server."""
    job = request.root
    return Terms(job.operation, job.time_limit_seconds, workspace.resolve(model_named_by(job.request)))


def _file_submission(target: Operation[Any, Any]) -> Operation[Any, Any]:
    def submit(request: Any, workspace: Workspace) -> Terms:
        return Terms(target.name, request.time_limit_seconds, model_named_by(request))

    submit.__name__ = f"submit_{target.run.__name__}_job"
    submit.__doc__ = f"As POST /{target.name}, in the background."
    schema = with_time_limit(target.request)
    return replace(submit_job, name=f"jobs/{target.name}", run=submit, request=schema)


SUBMISSIONS = [submit_job, *(_file_submission(one) for one in RUNNABLE.values() if one.takes_file)]


def accept(call: Call, terms: Terms, queue: Queue) -> JobReply:
    storage, settings = queue.storage, queue.storage.settings
    job = Job(storage, call.owner, secrets.token_hex(16))
    reply = JobReply(job.id, terms.operation, "queued", 0.0, timestamp(time.time()))
    with queue.admission(job.owner):
        checkpoint()  # a caller who has left would never learn the id
        if len(pending_jobs(storage, job.owner)) >= settings.max_jobs:
            raise TooManyJobs(f"You have {settings.max_jobs} unfinished jobs. Wait for one, or cancel one.")
        job.create(State(reply, seconds_left=terms.time_limit_seconds, model_id=terms.model_id), call)
    with suppress(Unavailable):  # it is in the store, where the workers will find it
        queue.announce(job)
    return reply


@operation("jobs/{job_id}", TAG, method="GET", work=no_work)
def get_job(request: NamedJob, workspace: Workspace) -> JobJson:
    """A job's status and progress, and its result once done."""
    job = Job(workspace.storage, workspace.owner, request.job_id)
    return job.outcome() or to_json(job.read_state().reply)


@operation("jobs/{job_id}", TAG, method="DELETE", work=no_work)
def cancel_job(request: NamedJob, workspace: Workspace) -> JobJson:
    """Cancel a job. One that is already done or failed is shown one last time, and removed."""
    job = Job(workspace.storage, workspace.owner, request.job_id)
    if not job.has_ended():
        job.finish(replace(job.read_state().reply, status="cancelled"))
    outcome = get_job.run(request, workspace)
    if b'"status":"cancelled"' not in bytes(outcome[:200]):
        job.forget()
    return outcome
