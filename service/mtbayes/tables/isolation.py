"""A child process for the readers of xlsx, Parquet and Arrow.

Those are native code that trusts the sizes written in the file: a damaged one can make them ask for
terabytes, which ends the process. Here that costs a child with capped memory, and not the server.
"""

import multiprocessing
import os
import resource
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, ParamSpec, TypeVar, cast

from mtbayes import limits
from mtbayes.errors import MtbayesError, UnreadableFile
from mtbayes.progress import checkpoint

P = ParamSpec("P")
T = TypeVar("T")

_MEMORY_BYTES = 3 * limits.FILE_BYTES
_one_at_a_time = threading.Lock()
_idle: list[tuple[BaseProcess, Connection]] = []


def run_isolated(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    with _one_at_a_time:
        process, connection = _idle.pop() if _idle else _start()
        if not process.is_alive():
            process, connection = _start()
        try:
            connection.send((function, args, kwargs))
            while not connection.poll(0.1):
                checkpoint()
            result = connection.recv()
            _idle.append((process, connection))
        except (EOFError, ConnectionError):
            raise UnreadableFile(
                f"The file is damaged, or needs over {_MEMORY_BYTES // limits.MIB:,} MiB of memory to read."
            ) from None
        finally:
            if not _idle:
                process.kill()
                process.join()
    if isinstance(result, Exception):
        raise result
    return cast(T, result)


def _start() -> tuple[BaseProcess, Connection]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _serve(connection: Connection) -> None:
    """Answer until the parent is gone."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # a native panic prints cells of the file
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    while True:
        connection.send(_outcome(*connection.recv()))


def _outcome(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except MtbayesError as error:
        return error
    except BaseException as error:  # a panic in Rust is not an Exception
        return RuntimeError(type(error).__name__)
