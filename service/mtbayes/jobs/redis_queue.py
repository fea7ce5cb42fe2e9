"""Jobs sent through Dramatiq and Redis to `mtbayes worker` processes.

A message only names a job. Dramatiq gives it to one worker, gives it to another if that one dies, and retries
it while the store is down. It cannot know that Redis lost the message, so each announcement leaves a mark in
Redis, and workers announce the pending jobs that have none.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dramatiq
import redis
from dramatiq.brokers.redis import RedisBroker
from dramatiq.middleware import Retries
from redis.backoff import NoBackoff
from redis.retry import Retry

from mtbayes.errors import Unavailable
from mtbayes.jobs.records import Job, pending_jobs
from mtbayes.jobs.runner import run_job
from mtbayes.jobs.upkeep import tried_again_later
from mtbayes.storage.workspace import Storage

_DEAD_AFTER_MILLISECONDS = 10_000  # without a worker's heartbeat
_RECOVERY_SECONDS, _ADMISSION_SECONDS = 5, 60


@contextmanager
def _reaching_redis() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, dramatiq.BrokerError) as error:
        raise Unavailable("Redis does not answer, so jobs cannot be accepted. Try again shortly.") from error


class RedisQueue:
    def __init__(self, storage: Storage, url: str) -> None:
        self.storage, self._stopping = storage, threading.Event()
        self._redis = redis.Redis.from_url(
            url, socket_timeout=2, socket_connect_timeout=2, retry=Retry(NoBackoff(), 1)
        )
        self._broker = RedisBroker(  # type: ignore[no-untyped-call]
            client=self._redis,
            namespace="mtbayes",
            middleware=[Retries(min_backoff=500, max_backoff=5000, retry_when=lambda *_: True)],
            heartbeat_timeout=_DEAD_AFTER_MILLISECONDS,
            maintenance_chance=100_000,  # in a million commands, that one looks for dead workers
        )
        self._actor = dramatiq.actor(actor_name="run_job", broker=self._broker)(self._run)

    def start(self) -> None:
        """A server only announces jobs."""

    def stop(self) -> None:
        self._stopping.set()

    def check(self) -> None:
        with _reaching_redis():
            self._redis.ping()

    @contextmanager
    def admission(self, owner: str) -> Iterator[None]:
        lock = self._redis.lock(f"mtbayes:admission:{owner}", _ADMISSION_SECONDS, sleep=0.005)
        with _reaching_redis():
            lock.acquire()
        try:
            yield
        finally:
            with suppress(redis.RedisError):  # it expires
                lock.release()

    def announce(self, job: Job) -> None:
        mark = f"mtbayes:announced:{job.id}"
        with _reaching_redis():
            if self._redis.set(mark, 1, nx=True, ex=_RECOVERY_SECONDS):  # it lapses if the sending fails
                self._actor.send(job.name)
                self._redis.expire(mark, self.storage.settings.result_ttl_seconds + 86400)

    def work_until_stopped(self) -> None:
        settings = self.storage.settings
        worker = dramatiq.Worker(self._broker, worker_threads=settings.threads, worker_timeout=100)
        worker.queue_prefetch = settings.threads  # it takes no job that it cannot start
        worker.start()
        while not self._stopping.is_set():
            with tried_again_later("announcing jobs"):
                for job in pending_jobs(self.storage):
                    self.announce(job)
            self._stopping.wait(_RECOVERY_SECONDS)
        worker.stop(timeout=1000 * settings.drain_seconds)

    def _run(self, name: str) -> None:
        with suppress(Unavailable):
            if run_job(Job(self.storage, *name.split("/")), self._stopping):
                return
        raise dramatiq.Retry
