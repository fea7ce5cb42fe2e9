"""Serving the application with uvicorn, in one process or several."""

import os
import resource
import signal
import sys
import tempfile
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from mtbayes.api.access import is_loopback
from mtbayes.api.app import create_app
from mtbayes.api.connection import Connection
from mtbayes.engine.isolation import when_the_parent_ends
from mtbayes.logs import configure_logs
from mtbayes.settings import Settings

# A small request waits at most this long for another thread to hand over the GIL, not 5 ms.
_SWITCH_SECONDS = 0.0002
_OPEN_FILES = 10_240  # the most that macOS grants


def serve(settings: Settings, host: str, port: int) -> None:
    if not (is_loopback(host) or settings.api_keys or settings.allow_public_without_keys):
        sys.exit(
            f"Anyone who reaches {host} could use this server and read its data. "
            "Set MTBAYES_API_KEYS, or MTBAYES_ALLOW_PUBLIC_WITHOUT_KEYS=true."
        )
    with suppress(ValueError, OSError):  # each connection is an open file, and the usual soft limit is 1,024
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
    for stop in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises them again once it has drained
        signal.signal(stop, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="mtbayes-metrics-") as counters:
        if settings.workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = counters
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            host=host,
            port=port,
            workers=settings.workers,
            http=Connection,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=settings.drain_seconds,
            timeout_worker_healthcheck=60,
        )


def worker_app() -> ASGIApp:
    """What each of uvicorn's processes runs."""
    configure_logs()
    sys.setswitchinterval(_SWITCH_SECONDS)
    when_the_parent_ends(lambda: os.kill(os.getpid(), signal.SIGTERM))
    settings = Settings()
    Connection.stall_seconds = settings.stall_seconds
    return create_app(settings)
