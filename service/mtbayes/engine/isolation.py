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
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from multiprocessing.util import Finalize, is_exiting
from typing import Any, TypeVar, cast

from mtbayes.engine.channel import Channel
from mtbayes.errors import Crashed, MtbayesError, Overloaded
from mtbayes.logs import Failure, json_handler, log
from mtbayes.progress import Progress, checkpoint

T = TypeVar("T")

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1.0  # to reach a checkpoint, before it is killed
_CRASHED = "The computation ended abruptly, most likely for lack of memory."

_context = multiprocessing.get_context("forkserver")
_idle: list["_Child"] = []
_parent: Channel  # set in a child


def run_isolated(function: Callable[..., T], *args: Any, **hooks: Callable[[Any], Any]) -> T:
    """The function must be importable by name. The hooks are those of `_Child.outcome`."""
    child = _borrow()
    try:
        if isinstance(outcome := child.call(partial(function, *args), **hooks), Exception):
            raise outcome
        return cast(T, outcome)
    finally:
        child.release()
        outcome = None  # an error's traceback holds this frame, and the cycle would keep the caller's body


def ask_parent(question: Any) -> Any:
    """In a child, what the `answer` of its caller returns."""
    _parent.send(("question", question))
    return _parent.receive()


def warm_up(modules: Sequence[str]) -> None:
    """Import these modules once for all the children, in the background."""
    _context.set_forkserver_preload(list(modules))
    threading.Thread(target=lambda: _Child().release(), name="warm-up", daemon=True).start()


class _Child:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = _context.Process(target=_serve, args=(theirs,), daemon=True)
            self.process.start()
        # At exit `multiprocessing` sends SIGTERM, which a child ignores, and then waits for it.
        Finalize(self, self.process.kill, exitpriority=0)
        if is_exiting():  # too late for that
            self.process.kill()
        self._channel, self._busy = Channel(ours, is_parent=True), False

    def call(self, work: Callable[[], Any], **hooks: Any) -> Any:
        """What the work returned or raised. If the caller gives up, the child is asked to stop."""
        self._busy = True
        with suppress(ConnectionError):  # it has died, as `outcome` will find
            self._channel.send(work)
        try:
            return self.outcome(**hooks)
        except MtbayesError:
            with suppress(ProcessLookupError):
                os.kill(cast(int, self.process.pid), signal.SIGUSR1)
            deadline = time.monotonic() + _GRACE_SECONDS
            self.outcome(meanwhile=lambda _: time.monotonic() > deadline)
            raise

    def outcome(
        self, meanwhile: Callable[[float], Any] = checkpoint, answer: Callable[[Any], Any] = lambda _: None
    ) -> Any:
        """Wait. `meanwhile` keeps getting the fraction that is done, and gives up by raising or by True."""
        fraction, if_it_dies = 0.0, None
        try:
            while not meanwhile(fraction):
                match self._channel.receive() if wait([self._channel.socket], _POLL_SECONDS) else None:
                    case ("progress", fraction):
                        pass
                    case ("if it dies", if_it_dies):
                        pass
                    case ("question", question):
                        self._channel.send(answer(question))
                    case ("outcome", outcome):
                        self._busy = False
                        return outcome
        except (EOFError, ConnectionError):
            return if_it_dies or Crashed(_CRASHED)

    def release(self) -> None:
        """Keep it for the next call, unless it is still at work."""
        if self._busy:
            self.process.kill()
        else:
            _idle.append(self)


def _borrow() -> _Child:
    """The one used last, whose caches are warm. As many exist as threads have called at once."""
    with suppress(IndexError):
        while not (child := _idle.pop()).process.is_alive():
            pass
        return child
    try:
        return _Child()
    except (OSError, EOFError):
        raise Overloaded("The server is out of processes, memory or open files. Try again shortly.") from None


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
    log.addHandler(json_handler(os.fdopen(os.dup(2), "w")))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # native panics and warnings can print the caller's data
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold rows
    gc.freeze()  # collections would walk, and so copy, all that the imports built
    gc.set_threshold(50_000)  # a batch makes objects by the thousand, and no cycles
    os.nice(10)  # small requests get a core at once
    while True:
        work, progress = _parent.receive(), Progress(tell=_parent.send)
        _parent.send(("outcome", _outcome(work, progress)))
        del work


def _outcome(work: Callable[[], Any], progress: Progress) -> Any:
    try:
        return progress.run(work)
    except (MtbayesError, MemoryError) as error:
        return error if isinstance(error, MtbayesError) else MemoryError()
    except Exception as error:
        return Failure.of(error)
