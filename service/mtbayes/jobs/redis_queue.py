"""Jobs sent through Dramatiq and Redis to `mtbayes worker` processes.

A message only names a job. Workers announce again whatever is pending in the store and claimed by nobody,
so a job outlives a dead worker and a Redis that lost its data.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dramatiq
import redis
from dramatiq.brokers.redis import RedisBroker
from redis.backoff import NoBackoff
from redis.retry import Retry

from mtbayes.errors import Unavailable
from mtbayes.jobs.records import Job, job_named, pending_jobs
from mtbayes.jobs.runner import run_job
from mtbayes.logs import log
from mtbayes.storage.workspace import Storage

_CLAIM_SECONDS = 10  # renewed while the job runs
_ANNOUNCED_SECONDS = 30
_POLL_SECONDS = 2


@contextmanager
def _reaching_redis() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, dramatiq.BrokerError) as error:
        raise Unavailable("Redis does not answer, so jobs cannot be accepted. Try again shortly.") from error


class RedisQueue:
    def __init__(self, storage: Storage, url: str) -> None:
        self._storage, self._stopping = storage, threading.Event()
        self._redis = redis.Redis.from_url(
            url, socket_timeout=2, socket_connect_timeout=2, retry=Retry(NoBackoff(), 1)
        )
        self._broker = RedisBroker(client=self._redis, namespace="mtbayes", middleware=[])  # type: ignore[no-untyped-call]
        self._actor = dramatiq.actor(actor_name="run_job", broker=self._broker)(self._run)

    def start(self) -> None:
        """A server only announces jobs."""

    def stop(self) -> None:
        self._stopping.set()

    def check(self) -> None:
        with _reaching_redis():
            self._redis.ping()

    def announce(self, job: Job) -> None:
        with _reaching_redis():
            if self._redis.set(f"mtbayes:announced:{job.id}", 1, nx=True, ex=_ANNOUNCED_SECONDS):
                self._actor.send(job.name)

    def work_until_stopped(self) -> None:
        worker = dramatiq.Worker(
            self._broker, worker_threads=self._storage.settings.threads, worker_timeout=100
        )
        worker.start()
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                with _reaching_redis():
                    for job in pending_jobs(self._storage):
                        if not self._redis.exists(f"mtbayes:claim:{job.id}"):
                            self.announce(job)
            except Unavailable as error:
                log.warning(str(error))
        worker.stop(timeout=1000 * self._storage.settings.drain_seconds)

    def _run(self, name: str) -> None:
        job = job_named(self._storage, name)
        claim = self._redis.lock(f"mtbayes:claim:{job.id}", timeout=_CLAIM_SECONDS, thread_local=False)

        def renew() -> None:
            with _reaching_redis():
                if claim.owned():
                    claim.reacquire()
                else:  # Redis came back empty
                    claim.acquire(blocking=False)

        with suppress(Unavailable), _reaching_redis():
            if claim.acquire(blocking=False):
                try:
                    self._redis.delete(f"mtbayes:announced:{job.id}")
                    run_job(job, self._stopping, renew)
                finally:
                    claim.release()
