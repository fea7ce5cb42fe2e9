"""Removing what has expired."""

import threading

from mtbayes.errors import Unavailable
from mtbayes.jobs.records import forget_old_jobs
from mtbayes.logs import log
from mtbayes.storage.workspace import Storage

_SECONDS_BETWEEN_ROUNDS = 600


def keep_tidy(storage: Storage, stopping: threading.Event) -> None:
    settings = storage.settings
    pause = min(_SECONDS_BETWEEN_ROUNDS, settings.dataset_ttl_seconds, settings.result_ttl_seconds)
    while not stopping.is_set():
        try:
            storage.remove_expired()
            forget_old_jobs(storage)
        except Unavailable:
            log.warning("upkeep waits for the store")
        except Exception:
            log.exception("upkeep failed")
        stopping.wait(pause)
