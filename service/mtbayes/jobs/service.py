"""Submitting, showing and cancelling jobs."""

import secrets
import time
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

import orjson

from mtbayes.errors import TooManyJobs, Unavailable
from mtbayes.jobs.embedded import EmbeddedQueue
from mtbayes.jobs.records import Job, pending_jobs
from mtbayes.jobs.schemas import JobReply, JobRequest
from mtbayes.schemas.base import timestamp, to_json
from mtbayes.schemas.parsing import parse
from mtbayes.storage.workspace import Storage, Workspace


class Queue(Protocol):
    def start(self) -> None: ...
    def stop(self) -> None: ...
    def check(self) -> None: ...
    def announce(self, job: Job) -> None: ...


def open_queue(storage: Storage) -> Queue:
    if storage.settings.redis_url is None:
        return EmbeddedQueue(storage)
    from mtbayes.jobs.redis_queue import RedisQueue

    return RedisQueue(storage, storage.settings.redis_url.get_secret_value())


def submit_job(body: bytes, queue: Queue, workspace: Workspace) -> JobReply:
    submission = parse(JobRequest, body).root
    storage = workspace.storage
    queue.check()
    if len(pending_jobs(storage, workspace.owner)) >= storage.settings.max_jobs:
        raise TooManyJobs(
            f"You have {storage.settings.max_jobs} unfinished jobs. Wait for one, or cancel one."
        )
    job = Job(storage, workspace.owner, secrets.token_hex(16))
    reply = JobReply(job.id, submission.operation, "queued", 0.0, timestamp(time.time()))
    job.create(reply, body)
    with suppress(Unavailable):  # it is in the store, where the workers will find it
        queue.announce(job)
    return reply


def show_job(job_id: str, workspace: Workspace) -> bytes:
    job = Job(workspace.storage, workspace.owner, job_id)
    return job.outcome() or to_json(job.read_state()[0])


def cancel_job(job_id: str, workspace: Workspace) -> bytes:
    """A job that is done or failed is shown one last time, and removed."""
    job = Job(workspace.storage, workspace.owner, job_id)
    outcome = job.outcome()
    if outcome is None:
        job.finish(replace(job.read_state()[0], status="cancelled"))
        return show_job(job_id, workspace)
    if orjson.loads(outcome)["status"] != "cancelled":
        job.forget()
    return outcome
