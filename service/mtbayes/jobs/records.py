"""A job's files in the store.

queue/owner/id           the request, sealed: JSON, or options, a zero byte and a file. It goes at the end.
jobs/owner/id.state      status and progress, written by whoever runs the job
jobs/owner/id.outcome    done, failed or cancelled, sealed. The first one written stands.
"""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace

import orjson

from mtbayes.engine.call import Body, Call
from mtbayes.errors import NotFound, Unopenable
from mtbayes.jobs.schemas import RUNNABLE, JobError, JobReply, JobRequest
from mtbayes.logs import log
from mtbayes.schemas.base import timestamp, to_json
from mtbayes.schemas.parsing import parse
from mtbayes.storage.objects import Blob
from mtbayes.storage.seal import DIGEST_LENGTH, sealed, unsealed
from mtbayes.storage.workspace import ID, JOBS_FOLDER, QUEUE_FOLDER, Storage

_NO_SUCH_JOB = "job_id: there is no such job. A finished job is kept for a limited time."
_DAMAGED = JobError("unopenable", "The stored outcome of this job is damaged. Submit the job again.")
_FILE = re.compile(rf"\w+/([^/]+)/({ID.pattern})(\.state|\.outcome)?")  # a folder may hold others


@dataclass
class State:
    reply: JobReply
    attempts: int = 0  # how many times it has been started, and neither ended nor handed back
    seconds_left: float | None = None  # of its time limit; None is all that the server allows
    model_id: str | None = None  # where the request's alias pointed when the job was accepted


class Job:
    def __init__(self, storage: Storage, owner: str, job_id: str) -> None:
        if not ID.fullmatch(job_id):
            raise NotFound(_NO_SUCH_JOB)
        self.storage, self.owner, self.id, self.name = storage, owner, job_id, f"{owner}/{job_id}"
        self._objects, self._request = storage.objects, f"{QUEUE_FOLDER}/{self.name}"
        self._state, self._outcome = (f"{JOBS_FOLDER}/{self.name}.{part}" for part in ("state", "outcome"))

    def create(self, state: State, call: Call) -> None:
        """`call` is that of the route which took the submission."""
        query = [pair for pair in call.parameters if pair[0] != "time_limit_seconds"]
        options = to_json([state.reply.operation, query]) + b"\0" if call.operation.takes_file else b""
        pieces = sealed(options, call.body)
        self.storage.quota.claim(self.owner, {self._request: sum(map(len, pieces))})
        self.write_state(state, durable=True)
        self._objects.put(self._request, *pieces)

    def call(self) -> Call:
        """What the job runs."""
        stored, model_id = self._objects.get(self._request), self.read_state().model_id
        if (content := _if_whole(stored)) is None:
            raise Unopenable("The stored request of this job is damaged. Submit the job again.")
        if (end := stored.find(b"\0")) < 0:
            job = parse(JobRequest, bytes(content)).root
            return Call(RUNNABLE[job.operation], self.owner, request=job.request, model_id=model_id)
        name, query = orjson.loads(stored[DIGEST_LENGTH:end])
        return Call(RUNNABLE[name], self.owner, stored[end + 1 :], query, model_id=model_id)

    def is_pending(self) -> bool:
        return self._objects.exists(self._request)

    def write_state(self, state: State, durable: bool = False) -> None:
        self._objects.put(self._state, to_json(state), durable=durable)

    def read_state(self) -> State:
        try:
            state = orjson.loads(self._objects.get(self._state)[:])
            return State(**state | {"reply": JobReply(**state["reply"])})
        except FileNotFoundError:
            raise NotFound(_NO_SUCH_JOB) from None
        except (ValueError, TypeError, KeyError):  # a power cut can empty it, as progress is not flushed
            return State(JobReply(self.id, "", "queued", 0.0, timestamp(time.time())), attempts=1)

    def has_ended(self) -> bool:
        return self._objects.exists(self._outcome)

    def outcome(self) -> Body | None:
        """The JSON of the last reply. If that is damaged, the job has failed."""
        try:
            stored = self._objects.get(self._outcome)
        except FileNotFoundError:
            return None
        return _if_whole(stored) or to_json(replace(self.read_state().reply, status="failed", error=_DAMAGED))

    def finish(self, reply: JobReply, result: bytes = b"null") -> None:
        """`result` is JSON, and may be large, so it is spliced in."""
        before, key, after = to_json(reply).partition(b'"result":null')
        if self._objects.put(self._outcome, *sealed(before + key[:-4], result, after), overwrite=False):
            log.info(
                "job", extra={"fields": {"job_id": self.id, "owner": self.owner, "status": reply.status}}
            )
        self.leave_queue()

    def leave_queue(self) -> None:
        self._objects.delete(self._request)

    def forget(self) -> None:
        self._objects.delete(self._state)
        self._objects.delete(self._outcome)


def _if_whole(stored: Blob) -> Body | None:
    """What was sealed, or what release 0.1.0 stored: JSON with no digest before it."""
    with suppress(ValueError):
        if b"{" in stored[:DIGEST_LENGTH] and json.loads(stored[:]):
            return stored[:]
    return unsealed(stored)


def pending_jobs(storage: Storage, owner: str = "") -> list[Job]:
    """Oldest first."""
    return [job for job, _ in _files(storage, f"{QUEUE_FOLDER}/{owner}")]


def forget_old_jobs(storage: Storage) -> None:
    for job, last_change in {job.name: (job, at) for job, at in _files(storage, JOBS_FOLDER)}.values():
        if last_change < time.time() - storage.settings.result_ttl_seconds and not job.is_pending():
            job.forget()


def _files(storage: Storage, folder: str) -> list[tuple[Job, float]]:
    """The job of each file, and when the file was written, oldest first."""
    matches = ((_FILE.fullmatch(entry.path), entry.modified) for entry in storage.objects.list(folder))
    return [(Job(storage, match[1], match[2]), modified) for match, modified in matches if match]
