"""The `mtbayes` command. Heavy imports wait until the thread limits are in the environment."""

import argparse
import json
import multiprocessing
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import TYPE_CHECKING

from pydantic import ValidationError

from mtbayes import __version__
from mtbayes.errors import MtbayesError
from mtbayes.logs import configure_logs
from mtbayes.settings import Settings

if TYPE_CHECKING:
    from mtbayes.jobs.service import Queue

# Requests run side by side, each on one core. BLAS threads on top of that spin against each other: on busy
# cores a fit takes ten times longer.
_ONE_THREAD = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS")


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

    if getattr(arguments, "workers", None) is not None:
        os.environ["MTBAYES_WORKERS"] = str(arguments.workers)
    try:
        settings = Settings()
    except ValidationError as error:
        sys.exit("\n".join(f"MTBAYES_{str(one['loc'][0]).upper()}: {one['msg']}" for one in error.errors()))
    for name in _ONE_THREAD:
        os.environ.setdefault(name, "1")
    os.environ.setdefault("POLARS_MAX_THREADS", str(settings.threads))
    os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")  # children fill large bodies faster
    os.environ["PYTHONSAFEPATH"] = "1"  # so that no child imports from the current folder
    configure_logs()

    if settings.text_model and arguments.command != "openapi":
        # In a process of its own, which gives the memory back. The download is kept for the children.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(load_text_model, settings.text_model).result()
    if arguments.command == "serve":
        from mtbayes.api.server import serve

        connect(settings)  # here, so that a wrong setting ends the command and not each worker
        serve(settings, arguments.host, arguments.port)
    elif arguments.command == "worker":
        work(settings)
    else:
        print_openapi()


def load_text_model(name: str) -> None:
    """Download and load the embedder, or exit with what is wrong."""
    from mtbayes.text import embedder

    embedder.configure(name)
    try:
        embedder.current()
    except MtbayesError as error:
        sys.exit(str(error))


def connect(settings: Settings) -> "Queue":
    """Open the store and the queue, or exit with what is wrong. Neither has to be up yet."""
    from mtbayes.jobs.service import open_queue
    from mtbayes.storage.workspace import Storage

    setting = "STORE_URL" if settings.store_url else "DATA_DIR"
    try:
        storage, setting = Storage(settings), "REDIS_URL"
        return open_queue(storage)
    except Exception as error:
        sys.exit(f"MTBAYES_{setting}: {str(error).splitlines()[0]}")


def work(settings: Settings) -> None:
    from mtbayes.engine.isolation import warm_up
    from mtbayes.jobs.redis_queue import RedisQueue
    from mtbayes.jobs.runner import PRELOADED

    queue = connect(settings)
    if not isinstance(queue, RedisQueue):
        sys.exit("A worker needs MTBAYES_REDIS_URL. Without Redis, `mtbayes serve` runs its own jobs.")
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: queue.stop())
    warm_up(PRELOADED)
    queue.work_until_stopped()


def print_openapi() -> None:
    from mtbayes.api.app import all_routes
    from mtbayes.api.openapi import describe

    routes = all_routes(connect(Settings(store_url="memory:///", redis_url=None)))
    print(json.dumps(describe(route.operation for route in routes), indent=1))
