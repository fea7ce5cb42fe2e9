"""Jobs run by the server's own threads.

A job is claimed with a file lock, which the system releases when its holder dies. So any worker process
takes up what another left, and no other server is needed.
"""

import threading
from contextlib import suppress

from filelock import FileLock, Timeout

from mtbayes.jobs.records import Job, pending_jobs
from mtbayes.jobs.runner import run_job
from mtbayes.jobs.upkeep import tried_again_later
from mtbayes.storage.workspace import Storage

_POLL_SECONDS = 2


class EmbeddedQueue:
    def __init__(self, storage: Storage) -> None:
        self.storage, self._locks = storage, storage.settings.data_dir / "locks"
        self._arrivals, self._stopping = threading.Semaphore(0), threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        for _ in range(self.storage.settings.threads):
            self._threads.append(threading.Thread(target=self._work, name="jobs", daemon=True))
            self._threads[-1].start()

    def stop(self) -> None:
        """Running jobs go back to the queue."""
        self._stopping.set()
        self._arrivals.release(len(self._threads))
        for thread in self._threads:
            thread.join(self.storage.settings.drain_seconds)

    def check(self) -> None:
        """It depends on nothing but the store."""

    def admission(self, owner: str) -> FileLock:
        return FileLock(self._locks / f"{owner}.admission", poll_interval=0.005)

    def announce(self, job: Job) -> None:
        self._arrivals.release()

    def _work(self) -> None:
        while not self._stopping.is_set():
            with tried_again_later("a job"):
                if any(self._try(job) for job in pending_jobs(self.storage)):
                    continue
            self._arrivals.acquire(timeout=_POLL_SECONDS)

    def _try(self, job: Job) -> bool:
        path = self._locks / job.id
        with suppress(Timeout), FileLock(path, blocking=False):
            if run_job(job, self._stopping):
                path.unlink(missing_ok=True)
                return True
        return False
