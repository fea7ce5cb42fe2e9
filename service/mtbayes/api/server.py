"""Serving the application with uvicorn, in one process or several."""

import gc
import os
import signal
import socket
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from mtbayes.api.access import is_loopback
from mtbayes.logs import configure_logs
from mtbayes.settings import Settings

if TYPE_CHECKING:
    from fastapi import FastAPI

# A small request waits at most this long for a thread that parses to hand over the GIL, not 5 ms.
_SWITCH_SECONDS = 0.0002


def serve(settings: Settings, host: str, port: int) -> None:
    if not (is_loopback(host) or settings.api_keys or settings.allow_public_without_keys):
        sys.exit(
            f"Anyone who reaches {host} could use this server and read its data. "
            "Set MTBAYES_API_KEYS, or MTBAYES_ALLOW_PUBLIC_WITHOUT_KEYS=true."
        )
    configure_logs()
    config = uvicorn.Config(
        f"{__name__}:worker_app",
        factory=True,
        host=host,
        port=port,
        workers=settings.workers,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=60,
    )
    if settings.workers == 1:
        for stop in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises them again once it has drained
            signal.signal(stop, lambda *_: sys.exit())
        uvicorn.Server(config).run()
        return

    shared: Any = config.bind_socket()  # fails if the port is taken
    if sys.platform == "linux":
        with shared:
            shared = _OwnSocket(shared.getsockname()[:2], shared.family)
    with tempfile.TemporaryDirectory(prefix="mtbayes-metrics-") as counters:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counters
        Multiprocess(config, [shared]).run()


@dataclass(frozen=True)
class _OwnSocket:
    """Arrives in each worker as a socket of its own, among which Linux spreads the connections.

    From one shared socket, whichever worker wakes first takes a whole burst of them, and keeps it.
    """

    address: tuple[str, int]
    family: socket.AddressFamily

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(socket.create_server, family=self.family, reuse_port=True), (self.address,)


def worker_app() -> "FastAPI":
    """What each of uvicorn's processes runs."""
    from mtbayes.api.app import create_app

    configure_logs()
    sys.setswitchinterval(_SWITCH_SECONDS)
    app = create_app(Settings())
    # Collections would walk all that the imports built, and a large batch many times while it is being read.
    gc.freeze()
    gc.set_threshold(50_000)
    return app
