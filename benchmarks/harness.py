"""A live server and a stopwatch, for the benchmarks and the tests."""

import argparse
import io
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60, what="the condition"):
    """The condition's first true value. A refused connection counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except (httpx.TransportError, ConnectionError):
            pass
        time.sleep(0.02)
    raise TimeoutError(f"waited {seconds} s for {what}")


def environment(folder, **settings):
    """The process's environment with only these MTBAYES_* settings, given in lower case."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MTBAYES_")}
    settings = {"data_dir": Path(folder) / "data", "access_log": False} | settings
    return inherited | {f"MTBAYES_{name.upper()}": str(value) for name, value in settings.items()}


class Client(httpx.Client):
    def __init__(self, url, **options):
        super().__init__(base_url=url, timeout=600, trust_env=False, **options)

    def call(self, path, body=None, **options):
        """POST JSON, or `content=` bytes, and return the reply's JSON. An error is raised with its text."""
        reply = self.post(path, json=body, **options)
        if reply.is_error:
            raise RuntimeError(f"{path}: {reply.status_code} {reply.text}")
        return reply.json()

    def upload(self, **arrays):
        """The id of a data set of `features`, and maybe `labels` and `tasks`."""
        return self.call("/datasets", content=npz_bytes(**arrays))["dataset_id"]

    def finished(self, job_id, seconds=120):
        def outcome():
            job = self.get(f"/jobs/{job_id}").json()
            return job if job["status"] in ("done", "failed", "cancelled") else None

        return wait_until(outcome, seconds, "the job to end")


class Server:
    """`mtbayes serve` on a free port, with its data and its log in `folder`."""

    def __init__(self, folder, *arguments, **settings):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.log = Path(folder) / f"server-{port}.log"
        command = [sys.executable, "-m", "mtbayes", "serve", "--port", str(port), *arguments]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=environment(folder, **settings), stderr=log)
        self.client = Client(self.url)
        wait_until(lambda: self.process.poll() is not None or self.client.get("/healthz"), what="the server")
        if self.process.poll() is not None:
            raise RuntimeError(self.log.read_text())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        self.process.wait()

    def processes(self):
        """The server, its workers and their children."""
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def busy_child(self):
        """The child process that is computing, once there is one."""

        def find():
            children = [
                process for process in self.processes() if process.nice() > self.processes()[0].nice()
            ]
            return next((child for child in children if child.cpu_percent(0.1) > 10), None)

        return wait_until(find, what="a computation")

    def kill(self):
        """As `kill -9` on all of them."""
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def limit(self, resource, value=psutil.RLIM_INFINITY if psutil.LINUX else None):
        for process in self.processes():
            process.rlimit(resource, (value, psutil.RLIM_INFINITY))

    def memory(self, field="VmRSS"):
        """In bytes, summed over the processes. Linux only."""
        status = "".join(Path(f"/proc/{process.pid}/status").read_text() for process in self.processes())
        return 1024 * sum(int(line.split()[1]) for line in status.splitlines() if line.startswith(field))

    def peak_growth(self, work):
        """How far that memory rises above its level now while `work` runs, in bytes."""
        for process in self.processes():
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        before = self.memory()
        work()
        return self.memory("VmHWM") - before


@contextmanager
def fresh_server(*arguments, **settings):
    with tempfile.TemporaryDirectory() as folder, Server(folder, *arguments, **settings) as server:
        yield server


def uncached_server(*arguments, **settings):
    """One that computes every reply, so that a request can be timed twice."""
    return fresh_server(*arguments, cache_bytes=0, stored_results_bytes=0, **settings)


def npz_bytes(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def npy_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def seconds(work, repeats=5):
    """The median time of `work`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def command_line(description, parts, folder=True, peers=False):
    """Parse a benchmark's arguments. Their `parts` are the functions that were asked for, by name."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    if folder:
        parser.add_argument("folder", type=Path)
    if peers:
        parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(by_name)}; all of them by default")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.parts) - set(by_name):
        parser.error(f"no part is called {', '.join(sorted(unknown))}")
    arguments.parts = {name: by_name[name] for name in arguments.parts or by_name}
    return arguments


def print_table(header, rows):
    """As Markdown, a row as soon as it is known."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
