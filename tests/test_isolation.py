import asyncio
import gc
import math
import os
import subprocess
import sys
import time
import weakref
from functools import partial

import numpy as np
import pytest

from benchmarks.harness import wait_until
from mtbayes.engine.isolation import run_isolated
from mtbayes.engine.pool import Pool
from mtbayes.errors import TimedOut
from mtbayes.logs import Failure
from mtbayes.progress import Progress, reporting_to


def test_a_call_that_never_reaches_a_checkpoint_is_killed_at_its_time_limit():
    first = run_isolated(os.getpid)
    with reporting_to(Progress(deadline=time.monotonic() + 0.1)), pytest.raises(TimedOut):
        run_isolated(time.sleep, 10_000)
    assert run_isolated(os.getpid) not in (first, os.getpid())


def test_a_process_ends_though_its_child_is_busy():
    script = """
import os, threading, time
from mtbayes.engine.isolation import run_isolated
run_isolated(os.getpid)
threading.Thread(target=run_isolated, args=(time.sleep, 100), daemon=True).start()
time.sleep(0.2)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=30)


def test_a_process_ends_though_a_thread_starts_a_child_as_it_exits():
    script = """
import multiprocessing.util, os
from mtbayes.engine.isolation import run_isolated
multiprocessing.util.Finalize(None, run_isolated, (os.getpid,), exitpriority=0)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=30)


def test_large_values_pass_whole_in_both_directions():
    array = np.arange(10_000_000.0).reshape(-1, 5)
    assert (run_isolated(np.negative, array.T) == -array.T).all()
    assert run_isolated(type, memoryview(b"a" * 100_000)) is bytes


def test_a_failure_comes_back_without_its_text_and_the_child_is_kept():
    first = run_isolated(os.getpid)
    with pytest.raises(Failure, match="ValueError") as failure:
        run_isolated(float, "a private cell")
    assert "private" not in str(failure.value)
    assert (run_isolated(math.sqrt, 9), run_isolated(os.getpid)) == (3, first)


def test_the_body_of_a_call_that_fails_is_freed_without_a_garbage_collection():
    async def fail(body):
        with pytest.raises(Failure):
            await Pool("one", 1, 0, 60).run(partial(run_isolated, float, body), asyncio.Event().wait)
        return weakref.ref(body)

    gc.disable()
    try:
        body = asyncio.run(fail(np.zeros(2)))
        wait_until(lambda: body() is None, 2, "the body to be freed")
    finally:
        gc.enable()
