"""Running a function in a child process, with the caller's progress and cancellation.

There it cannot hold the server's GIL, it can be stopped in the middle of a library call, and it may abort or
run out of memory at the cost of one request. Children are forked from a process that has only imported the
libraries, so a new one is ready in milliseconds. They are kept for the next call, and end with their parent.
"""

import gc
import multiprocessing
import os
import resource
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.process import BaseProcess
from multiprocessing.util import Finalize, is_exiting
from typing import Any, TypeVar, cast

from mtbayes.engine.channel import Channel
from mtbayes.errors import Crashed, MtbayesError, Overloaded
from mtbayes.logs import Failure, log
from mtbayes.progress import Progress, checkpoint, reporting_to

T = TypeVar("T")

_POLL_MILLISECONDS = 50
_GRACE_SECONDS = 1.0  # to reach a checkpoint, before it is killed

_context = multiprocessing.get_context("forkserver")


def run_isolated(
    function: Callable[..., T], *args: Any, on_question: Callable[[Any], Any] = lambda _: None
) -> T:
    """The function must be importable by name. As many children exist as threads have called at once."""
    child = _borrow()
    try:
        outcome = child.call(function, args, on_question)
    finally:
        if child.is_ready():
            _idle.append(child)
        else:
            child.kill()
    if isinstance(outcome, Exception):
        raise outcome
    return cast(T, outcome)


def ask_parent(question: Any) -> Any:
    """In a child, what the `on_question` of its caller returns."""
    _parent.send(("question", question))
    return _parent.receive()


def warm_up(modules: Sequence[str]) -> None:
    """Import these modules once for all the children, in the background."""
    _context.set_forkserver_preload(list(modules))
    threading.Thread(target=lambda: _idle.append(_Child()), name="warm-up", daemon=True).start()


class _Child:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = _context.Process(target=_serve, args=(theirs,), daemon=True)
            self._process.start()
        # At exit `multiprocessing` sends SIGTERM, which a child ignores, and then waits for it.
        Finalize(self, self._process.kill, exitpriority=0)
        if is_exiting():  # too late for that
            self._process.kill()
        self._channel, self._busy = Channel(ours, is_parent=True), False
        self._if_it_dies: Exception | None = None

    def is_ready(self) -> bool:
        return not self._busy and self._process.is_alive()

    def call(self, function: Callable[..., Any], args: Any, on_question: Callable[[Any], Any]) -> Any:
        """What the function returned or raised. If the caller gives up, the child is asked to stop."""
        self._busy, self._if_it_dies = True, None
        try:
            self._channel.send((function, args))
            try:
                return self._wait(checkpoint, on_question)
            except MtbayesError:
                with suppress(EOFError, OSError):
                    os.kill(cast(int, self._process.pid), signal.SIGUSR1)
                    deadline = time.monotonic() + _GRACE_SECONDS
                    self._wait(lambda _: time.monotonic() > deadline, on_question)
                raise
        except (EOFError, ConnectionError):
            return self._if_it_dies or Crashed(
                "The computation ended abruptly, most likely for lack of memory."
            )

    def _wait(self, give_up: Callable[[float], bool | None], on_question: Callable[[Any], Any]) -> Any:
        fraction = 0.0
        while not give_up(fraction):
            match self._channel.receive() if self._channel.has_message(_POLL_MILLISECONDS) else None:
                case ("progress", fraction):
                    pass
                case ("if it dies", error):
                    self._if_it_dies = error
                case ("log", record):
                    log.handle(record)
                case ("question", question):
                    self._channel.send(on_question(question))
                case ("outcome", outcome):
                    self._busy = False
                    return outcome
        return None

    def kill(self) -> None:
        self._process.kill()
        self._channel.socket.close()


_idle: list[_Child] = []
_parent: Channel  # set in a child


def _borrow() -> _Child:
    """The one used last, whose caches are warm."""
    while True:
        try:
            child = _idle.pop()
        except IndexError:
            break
        if child.is_ready():
            return child
        child.kill()
    try:
        return _Child()
    except (OSError, EOFError) as error:
        raise Overloaded(
            "The server is out of processes, memory or open files. Try again shortly."
        ) from error


def when_the_parent_ends(action: Callable[[], object]) -> None:
    """In a process that `multiprocessing` started, run `action` once its parent is gone, however it went."""

    def watch(parent: BaseProcess) -> None:
        parent.join()
        action()

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=(parent,), daemon=True).start()


def _serve(connected: socket.socket) -> None:
    """The child's whole life."""
    global _parent
    _parent, progress = Channel(connected), Progress()
    when_the_parent_ends(lambda: os._exit(0))
    signal.signal(signal.SIGUSR1, lambda *_: setattr(progress, "cancelled", True))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the parent drains, and then ends this
    os.setpgid(0, 0)  # so that Ctrl-C lets it finish
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # native panics and warnings can print the caller's data
    log.addFilter(_log_in_the_parent)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold rows
    gc.freeze()  # collections would walk, and so copy, all that the imports built
    gc.set_threshold(50_000)
    os.nice(10)  # small requests get a core at once
    while True:
        function, args = _parent.receive()
        progress = Progress(
            on_advance=lambda fraction: _parent.send(("progress", fraction)),
            on_risk=lambda error: _parent.send(("if it dies", error)),
        )
        with reporting_to(progress):
            _parent.send(("outcome", _outcome(function, args)))
        del args


def _log_in_the_parent(record: object) -> bool:
    _parent.send(("log", record))
    return False


def _outcome(function: Callable[..., Any], args: Any) -> Any:
    try:
        return function(*args)
    except (MtbayesError, MemoryError) as error:
        return error if isinstance(error, MtbayesError) else MemoryError()
    except BaseException as error:  # a panic in Rust is not an Exception
        return Failure.of(error)
