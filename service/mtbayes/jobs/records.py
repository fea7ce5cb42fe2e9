"""A job's files in the store.

queue/owner/id           the request. It is there just as long as the job has to be run.
jobs/owner/id.state      status and progress, written by whoever runs the job
jobs/owner/id.outcome    done, failed or cancelled. The first one written stands.
"""

import time
from contextlib import suppress
from dataclasses import dataclass

import orjson

from mtbayes.errors import NotFound
from mtbayes.jobs.schemas import JobReply
from mtbayes.schemas.base import timestamp, to_json
from mtbayes.storage.workspace import ID, JOBS_FOLDER, QUEUE_FOLDER, Storage

_NO_SUCH_JOB = "job_id: there is no such job. A finished job is kept for a limited time."


@dataclass(frozen=True)
class Job:
    storage: Storage
    owner: str
    id: str

    def __post_init__(self) -> None:
        if not ID.fullmatch(self.id):
            raise NotFound(_NO_SUCH_JOB)

    @property
    def name(self) -> str:
        return f"{self.owner}/{self.id}"

    @property
    def _request(self) -> str:
        return f"{QUEUE_FOLDER}/{self.name}"

    @property
    def _state(self) -> str:
        return f"{JOBS_FOLDER}/{self.name}.state"

    @property
    def _outcome(self) -> str:
        return f"{JOBS_FOLDER}/{self.name}.outcome"

    def create(self, reply: JobReply, body: bytes) -> None:
        self.storage.quota.claim(self.owner, self._request, len(body))
        self.write_state(reply, attempts=0, durable=True)
        self.storage.objects.put(self._request, body, durable=True)

    def body(self) -> bytes:
        return self.storage.objects.get(self._request)

    def is_pending(self) -> bool:
        return self.storage.objects.exists(self._request)

    def write_state(self, reply: JobReply, attempts: int, durable: bool = False) -> None:
        self.storage.objects.put(
            self._state, to_json({"reply": reply, "attempts": attempts}), durable=durable
        )

    def read_state(self) -> tuple[JobReply, int]:
        """And how many times it has been started."""
        try:
            state = orjson.loads(self.storage.objects.get(self._state))
        except FileNotFoundError:
            raise NotFound(_NO_SUCH_JOB) from None
        except orjson.JSONDecodeError:  # a power cut can empty it, as progress is not flushed to disk
            return JobReply(self.id, "", "queued", 0.0, timestamp(time.time())), 1
        return JobReply(**state["reply"]), state["attempts"]

    def outcome(self) -> bytes | None:
        """The JSON of the last reply."""
        with suppress(FileNotFoundError):
            return self.storage.objects.get(self._outcome)
        return None

    def finish(self, reply: JobReply) -> None:
        self.storage.objects.put_if_absent(self._outcome, to_json(reply))
        self.leave_queue()

    def leave_queue(self) -> None:
        self.storage.objects.delete(self._request)

    def forget(self) -> None:
        self.storage.objects.delete(self._state)
        self.storage.objects.delete(self._outcome)


def job_named(storage: Storage, name: str) -> Job:
    return Job(storage, *name.split("/"))


def pending_jobs(storage: Storage, owner: str = "") -> list[Job]:
    """Oldest first."""
    entries = storage.objects.list(f"{QUEUE_FOLDER}/{owner}")
    return [job_named(storage, entry.path.removeprefix(f"{QUEUE_FOLDER}/")) for entry in entries]


def forget_old_jobs(storage: Storage) -> None:
    pending = {job.name for job in pending_jobs(storage)}
    entries = storage.objects.list(JOBS_FOLDER)
    last_change = {e.path.removeprefix(f"{JOBS_FOLDER}/").rpartition(".")[0]: e.modified for e in entries}
    for name, changed in last_change.items():
        if name not in pending and changed < time.time() - storage.settings.result_ttl_seconds:
            job_named(storage, name).forget()
