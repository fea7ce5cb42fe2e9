import math
import os
import time

import pytest

from mtbayes.engine.isolation import run_isolated
from mtbayes.errors import TimedOut
from mtbayes.logs import Failure
from mtbayes.progress import Progress, reporting_to


def test_a_call_that_never_reaches_a_checkpoint_is_killed_at_its_time_limit():
    first = run_isolated(os.getpid)
    with reporting_to(Progress(deadline=time.monotonic() + 0.1)), pytest.raises(TimedOut):
        run_isolated(time.sleep, 10_000)
    assert run_isolated(os.getpid) not in (first, os.getpid())


def test_a_failure_comes_back_without_its_text_and_the_child_is_kept():
    first = run_isolated(os.getpid)
    with pytest.raises(Failure, match="ValueError") as failure:
        run_isolated(float, "a private cell")
    assert "private" not in str(failure.value)
    assert (run_isolated(math.sqrt, 9), run_isolated(os.getpid)) == (3, first)
