"""Progress and cancellation of long computations, without passing a callback through every function."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from mtbayes.errors import Cancelled, MtbayesError, TimedOut

_LEAST_ADVANCE = 0.001


@dataclass
class Progress:
    """Shared between a computation and whoever waits for it."""

    fraction: float = 0.0
    cancelled: bool = False
    deadline: float = math.inf  # on the monotonic clock
    on_advance: Callable[[float], object] | None = None
    on_risk: Callable[[MtbayesError | None], object] | None = None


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
    progress = _current.get()
    tell = progress.on_risk if progress and progress.on_risk else bool
    tell(error)
    try:
        yield
    finally:
        tell(None)


def checkpoint(fraction: float = 0.0) -> None:
    """Report how much is done, and stop here if the result is no longer wanted.

    Progress never goes back, so inner loops call this with no argument. Outside the service it does nothing.
    """
    progress = _current.get()
    if progress is None:
        return
    if progress.cancelled:
        raise Cancelled("The computation was cancelled.")
    if time.monotonic() > progress.deadline:
        raise TimedOut(
            "The computation ran past its time limit. Make it smaller, or run it as a job with more time."
        )
    if fraction >= progress.fraction + _LEAST_ADVANCE:
        progress.fraction = float(fraction)
        if progress.on_advance:
            progress.on_advance(progress.fraction)
