"""The `mtbayes` command. Heavy imports wait until the thread limits are in the environment."""

import argparse
import json
import os
import signal
import sys
import tempfile
from pathlib import Path

from pydantic import ValidationError

from mtbayes import __version__
from mtbayes.logs import configure_logs
from mtbayes.settings import Settings

# Requests run side by side, each on one core. BLAS threads on top of that spin against each other: on busy
# cores a fit takes ten times longer.
_ONE_THREAD = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS")
# Huge pages for large bodies, and reuse of the smaller blocks. Page faults were a fifth of a large request.
_MALLOC_TUNABLES = (
    "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=4194304:glibc.malloc.trim_threshold=33554432"
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="mtbayes", epilog="Other settings are MTBAYES_* variables.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    server = commands.add_parser("serve", help="run the HTTP service")
    server.add_argument("--host", default="127.0.0.1")
    server.add_argument("--port", type=int, default=8000)
    server.add_argument("--workers", type=int, help="processes (default: 1)")
    commands.add_parser("worker", help="run jobs from the Redis at MTBAYES_REDIS_URL")
    commands.add_parser("openapi", help="print the OpenAPI file")
    arguments = parser.parse_args()

    if sys.platform == "linux" and "GLIBC_TUNABLES" not in os.environ:  # read only when a process starts
        os.execve(sys.executable, sys.orig_argv, os.environ | {"GLIBC_TUNABLES": _MALLOC_TUNABLES})
    if getattr(arguments, "workers", None) is not None:
        os.environ["MTBAYES_WORKERS"] = str(arguments.workers)
    try:
        settings = Settings()
    except ValidationError as error:
        sys.exit("\n".join(f"MTBAYES_{str(one['loc'][0]).upper()}: {one['msg']}" for one in error.errors()))
    for name in _ONE_THREAD:
        os.environ.setdefault(name, "1")
    os.environ.setdefault("POLARS_MAX_THREADS", str(settings.threads))

    if arguments.command == "serve":
        from mtbayes.api.server import serve

        serve(settings, arguments.host, arguments.port)
    elif arguments.command == "worker":
        work(settings)
    else:
        print_openapi()


def work(settings: Settings) -> None:
    from mtbayes.jobs.redis_queue import RedisQueue
    from mtbayes.storage.workspace import Storage

    if settings.redis_url is None:
        sys.exit("A worker needs MTBAYES_REDIS_URL. Without Redis, `mtbayes serve` runs its own jobs.")
    configure_logs()
    queue = RedisQueue(Storage(settings), settings.redis_url.get_secret_value())
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: queue.stop())
    queue.work_until_stopped()


def print_openapi() -> None:
    from mtbayes.api.app import create_app

    with tempfile.TemporaryDirectory() as folder:
        app = create_app(Settings(data_dir=Path(folder), store_url=None, redis_url=None))
        print(json.dumps(app.openapi(), indent=1))
