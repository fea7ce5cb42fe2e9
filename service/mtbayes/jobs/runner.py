"""Running one job to its end."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import orjson

from mtbayes.errors import Cancelled, MtbayesError, NotFound, Unavailable
from mtbayes.jobs.records import Job
from mtbayes.jobs.schemas import JobError, JobReply, JobRequest
from mtbayes.logs import log
from mtbayes.operations.engine import compute_apart
from mtbayes.operations.operation import JSON
from mtbayes.operations.pool import supervised
from mtbayes.operations.registry import OPERATIONS
from mtbayes.progress import Progress
from mtbayes.schemas.parsing import parse
from mtbayes.storage.workspace import Workspace

_MAX_ATTEMPTS = 5
_WATCH_SECONDS = 0.25


def run_job(job: Job, stopping: threading.Event, renew_claim: Callable[[], object] = lambda: None) -> None:
    """The caller holds the claim. If the store fails or the process stops, the job stays pending."""
    if job.outcome() is not None:
        job.leave_queue()
        return
    try:
        body, (state, attempts) = job.body(), job.read_state()
    except (FileNotFoundError, NotFound):  # cancelled meanwhile
        job.leave_queue()
        return
    if attempts >= _MAX_ATTEMPTS:
        detail = f"The process running this job died {attempts} times. It may need more memory than there is."
        job.finish(replace(state, status="failed", error=JobError("worker_lost", detail)))
        return

    state, progress = replace(state, status="running"), Progress()
    job.write_state(state, attempts + 1)

    def keep_in_touch() -> None:
        with suppress(Unavailable):
            renew_claim()
        with suppress(Unavailable):
            progress.cancelled = stopping.is_set() or not job.is_pending()
            if progress.fraction > state.progress:
                state.progress = float(progress.fraction)
                job.write_state(state, attempts + 1)

    with _meanwhile(keep_in_touch):
        outcome = _outcome(job, body, state, progress)
    if outcome is None:  # neither an orderly stop nor an outage counts as an attempt
        job.write_state(replace(state, status="queued", progress=0.0), attempts)
    else:
        job.finish(outcome)
        log.info("job", extra={"fields": {"job_id": job.id, "owner": job.owner, "status": outcome.status}})


@contextmanager
def _meanwhile(chore: Callable[[], None]) -> Iterator[None]:
    finished = threading.Event()

    def repeat() -> None:
        while not finished.wait(_WATCH_SECONDS):
            chore()

    watcher = threading.Thread(target=repeat, name="job-watcher")
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _outcome(job: Job, body: bytes, state: JobReply, progress: Progress) -> JobReply | None:
    try:
        submission = parse(JobRequest, body).root
        operation = OPERATIONS[submission.operation]
        state.operation = operation.name
        workspace, most = Workspace(job.storage, job.owner), job.storage.settings.job_seconds
        answer = supervised(
            lambda: compute_apart(operation, submission.request, workspace, JSON),
            progress,
            min(submission.time_limit_seconds or most, most),
        )
        job.storage.quota.claim(job.owner, job.name, len(answer.body))
    except (Cancelled, Unavailable):
        return None
    except MtbayesError as error:
        return replace(state, status="failed", error=JobError(error.code, str(error)))
    except Exception:
        log.exception("job failed", extra={"fields": {"job_id": job.id}})
        return replace(
            state, status="failed", error=JobError("internal_error", "The server failed on this job.")
        )
    result: Any = orjson.Fragment(answer.body)
    return replace(state, status="done", progress=1.0, result=result)
