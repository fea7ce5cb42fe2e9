"""Removing what has expired."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from mtbayes.errors import Unavailable
from mtbayes.jobs.records import forget_old_jobs
from mtbayes.logs import log
from mtbayes.storage.workspace import Storage

_SECONDS_BETWEEN_ROUNDS = 600


@contextmanager
def tried_again_later(chore: str) -> Iterator[None]:
    """Log a failure in the background, and go on."""
    try:
        yield
    except (Unavailable, OSError):
        log.warning("%s waits for the store or the queue", chore)
    except Exception:
        log.exception("%s failed", chore)


def keep_tidy(storage: Storage) -> None:
    settings = storage.settings
    while True:
        with tried_again_later("upkeep"):
            storage.remove_expired()
            forget_old_jobs(storage)
        time.sleep(min(_SECONDS_BETWEEN_ROUNDS, settings.dataset_ttl_seconds, settings.result_ttl_seconds))
