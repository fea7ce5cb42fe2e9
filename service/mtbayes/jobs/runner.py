"""Running one job to its end."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from mtbayes.engine.call import Answer, advance_to_the_end, run_in_child
from mtbayes.engine.pool import supervised
from mtbayes.errors import Cancelled, MtbayesError, NotFound, Unavailable
from mtbayes.jobs.records import Job
from mtbayes.jobs.schemas import JobError
from mtbayes.logs import log
from mtbayes.progress import Progress
from mtbayes.storage.workspace import Workspace

# Imported once for all the child processes. Polars is not among them, as its threads do not survive a fork.
PRELOADED = [
    __name__,
    "scipy.linalg",
    "scipy.optimize",
    "scipy.sparse",
    "sklearn.datasets",
    "sklearn.ensemble",
    "mtbayes.pictures.sweep",
]
_MAX_ATTEMPTS = 5
_WATCH_SECONDS = 0.25


def run_job(job: Job, stopping: threading.Event) -> bool:
    """Whether it has ended. If the store fails or the process stops, the job stays pending."""
    try:
        state = job.read_state()
    except NotFound:
        state = None
    if state is None or job.has_ended():  # it was cancelled, or its runner died just after it
        job.leave_queue()
        return True
    reply, attempts = replace(state.reply, status="running"), state.attempts
    if attempts >= _MAX_ATTEMPTS:
        detail = f"The process running this job died {attempts} times. It may need more memory than there is."
        job.finish(replace(reply, status="failed", error=JobError("worker_lost", detail)))
        return True
    running, progress = replace(state, reply=reply, attempts=attempts + 1), Progress()
    job.write_state(running)

    def keep_in_touch() -> None:
        with suppress(Unavailable):
            progress.cancelled = stopping.is_set() or not job.is_pending()
            if progress.fraction > reply.progress:
                reply.progress = float(progress.fraction)
                job.write_state(running)

    most, start, result = job.storage.settings.job_seconds, time.monotonic(), b"null"
    seconds = most if state.seconds_left is None else min(state.seconds_left, most)
    try:
        with _meanwhile(keep_in_touch):
            result = _result(job, progress, seconds)
        reply.status, reply.progress = "done", 1.0
    except Cancelled:  # neither an orderly stop nor an outage counts as an attempt
        job.write_state(replace(state, reply=replace(reply, status="queued", progress=0.0)))
        return not job.is_pending()
    except Unavailable:  # but its time counts, or a job that always meets one would never end
        left = seconds - (time.monotonic() - start)
        job.write_state(
            replace(state, reply=replace(reply, status="queued", progress=0.0), seconds_left=left)
        )
        return False
    except MtbayesError as error:
        reply.status, reply.error = "failed", JobError(error.code, str(error))
    except Exception:
        log.exception("job failed", extra={"fields": {"job_id": job.id}})
        reply.status, reply.error = "failed", JobError("internal_error", "The server failed on this job.")
    job.finish(reply, result)
    log.info("job", extra={"fields": {"job_id": job.id, "owner": job.owner, "status": reply.status}})
    return True


def _result(job: Job, progress: Progress, seconds: float) -> bytes:
    workspace = Workspace(job.storage, job.owner)
    answer = supervised(lambda: run_in_child(workspace, _answer, job.id), progress, seconds)
    if answer.key:
        workspace.results.remember(job.owner, answer.key, answer.result)
    job.storage.quota.claim(job.owner, {job.name: len(answer.result.body)})
    return answer.result.body


def _answer(workspace: Workspace, job_id: str) -> Answer:
    """In a child, which reads the request itself, so that the time limit covers that too."""
    try:
        call = Job(workspace.storage, workspace.owner, job_id).call()
    except FileNotFoundError:
        raise Cancelled("The job was cancelled.") from None
    return advance_to_the_end(workspace, call)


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
