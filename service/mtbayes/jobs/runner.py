"""Running one job to its end."""

import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from mtbayes.engine.call import Answer, advance_to_the_end, run_in_child
from mtbayes.errors import Cancelled, MtbayesError, NotFound, Unavailable
from mtbayes.jobs.records import Job
from mtbayes.jobs.schemas import JobError
from mtbayes.logs import log
from mtbayes.progress import Progress, checkpoint
from mtbayes.storage.workspace import Workspace

# Imported once for all the child processes. Polars is not among them, as its threads do not survive a fork.
_LIBRARIES = ["scipy.linalg", "scipy.optimize", "scipy.sparse", "sklearn.datasets", "sklearn.ensemble"]
PRELOADED = [__name__, *_LIBRARIES, "mtbayes.pictures.sweep"]
_MAX_ATTEMPTS = 5
_WATCH_SECONDS = 0.25
_INTERNAL_ERROR = JobError("internal_error", "The server failed on this job.")


def run_job(job: Job, stopping: threading.Event) -> bool:
    """Whether it has ended. If the store fails or the process stops, the job stays pending."""
    if stopping.is_set():
        return False
    try:
        state = job.read_state()
    except NotFound:
        state = None
    if state is None or job.has_ended():  # it was cancelled, or its runner died just after it
        job.leave_queue()
        return True
    reply = replace(state.reply, status="running")
    if state.attempts >= _MAX_ATTEMPTS:
        detail = f"The process running this job died {state.attempts} times. It may need more memory."
        job.finish(replace(reply, status="failed", error=JobError("worker_lost", detail)))
        return True
    job.write_state(running := replace(state, reply=reply, attempts=state.attempts + 1))
    start = last_look = time.monotonic()

    def keep_in_touch(fraction: float) -> None:
        nonlocal last_look
        checkpoint()
        if time.monotonic() > last_look + _WATCH_SECONDS:
            with suppress(Unavailable):
                if stopping.is_set() or not job.is_pending():
                    raise Cancelled("The job was cancelled, or its process is stopping.")
                if fraction > reply.progress:
                    reply.progress = fraction
                    job.write_state(running)
            last_look = time.monotonic()

    most = job.storage.settings.job_seconds
    seconds = most if state.seconds_left is None else min(state.seconds_left, most)
    work = partial(run_in_child, job.storage, job.owner, _answer, job.id, meanwhile=keep_in_touch)
    try:
        answer = Progress().run(work, seconds)
        if answer.key:
            job.storage.results.remember(job.owner, answer.key, answer.result)
        job.storage.quota.claim(job.owner, {job.name: len(answer.result.body)})
        job.finish(replace(reply, status="done", progress=1.0), answer.result.body)
    except (Cancelled, Unavailable) as stop:  # neither an orderly stop nor an outage counts as an attempt
        if isinstance(stop, Unavailable):  # but its time does, or a job that always meets one would never end
            state.seconds_left = seconds - (time.monotonic() - start)
        job.write_state(replace(state, reply=replace(reply, status="queued", progress=0.0)))
        return not job.is_pending()
    except MtbayesError as error:
        job.finish(replace(reply, status="failed", error=JobError(error.code, str(error))))
    except Exception:
        log.exception("job failed", extra={"fields": {"job_id": job.id}})
        job.finish(replace(reply, status="failed", error=_INTERNAL_ERROR))
    return True


def _answer(workspace: Workspace, job_id: str) -> Answer:
    """In a child, which reads the request itself, so that the time limit covers that too."""
    try:
        call = Job(workspace.storage, workspace.owner, job_id).call()
    except FileNotFoundError:
        raise Cancelled("The job was cancelled.") from None
    return advance_to_the_end(workspace, call)
