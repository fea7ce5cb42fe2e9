"""Progress and cancellation of long computations, without passing a callback through every function."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from mtbayes.errors import Cancelled, MtbayesError, TimedOut

T = TypeVar("T")

_LEAST_ADVANCE = 0.001
_TOO_LONG = "The computation ran past its time limit. Make it smaller, or run it as a job with more time."


@dataclass
class Progress:
    """Shared between a computation and whoever waits for it."""

    fraction: float = 0.0
    cancelled: bool = False
    deadline: float = math.inf  # on the monotonic clock
    tell: Callable[[tuple[str, object]], object] = bool  # passes news to another process, if one waits

    def run(self, work: Callable[[], T], seconds: float = math.inf) -> T:
        """Run the work here, so that its checkpoints report to this and stop it at a time limit."""
        self.deadline = time.monotonic() + seconds
        with reporting_to(self):
            checkpoint()
            try:
                return work()
            except Exception:
                raise
            except BaseException as panic:  # Rust's, which would pass every handler
                raise RuntimeError("a native library panicked") from panic


_current: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def reporting_to(progress: Progress) -> Iterator[None]:
    token = _current.set(progress)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def if_it_dies(error: MtbayesError) -> Iterator[None]:
    """Have whoever waits for this process raise `error`, should the process die inside the block."""
    progress = _current.get() or Progress()
    progress.tell(("if it dies", error))
    try:
        yield
    finally:
        progress.tell(("if it dies", None))


def checkpoint(fraction: float = 0.0) -> None:
    """Report how much is done, and stop here if the result is no longer wanted.

    Progress never goes back, so inner loops call this with no argument. Outside the service it does nothing.
    """
    if (progress := _current.get()) is None:
        return
    if progress.cancelled:
        raise Cancelled("The computation was cancelled.")
    if time.monotonic() > progress.deadline:
        raise TimedOut(_TOO_LONG)
    if fraction >= progress.fraction + _LEAST_ADVANCE:
        progress.fraction = float(fraction)
        progress.tell(("progress", progress.fraction))
