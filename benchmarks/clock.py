"""Timing requests with as little of the client's own cost as possible."""

import http.client
import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

import orjson

from benchmarks.harness import Server, seconds


def encode(body):
    return (
        body
        if body is None or isinstance(body, bytes)
        else orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    )


def sender(url, body=None, accept="application/json", method=None):
    """A function that sends the request on a kept connection and returns the reply. No body is a GET."""
    parts, content = urlsplit(url), encode(body)
    connection = http.client.HTTPConnection(parts.netloc, timeout=600)
    headers = {"Content-Type": "application/json", "Accept": accept}
    method = method or ("GET" if content is None else "POST")

    def send():
        connection.request(method, f"{parts.path}?{parts.query}", content, headers)
        reply = connection.getresponse()
        data = reply.read()
        if reply.status >= 400:
            raise RuntimeError(f"{parts.path}: {reply.status} {data[:300]}")
        return data

    return send


def typical_seconds(work):
    """The first run loads libraries, and the next few may wait for fresh memory. Slow work runs less."""
    work()
    first = seconds(work, 1)
    return first if first > 0.6 else seconds(work, 9)


class Bench:
    """Two servers with no cache on one store: one is timed, and the other's memory is watched.

    The second gives freed memory straight back to the system, which is slower but makes each peak visible.
    """

    def __init__(self, timed, watched):
        self.api, self.url, self._watched = timed.client, timed.url, watched
        self._target = timed.url

    def request(self, path, body=None, **options):
        body = encode(body)
        senders = {url: sender(url + path, body, **options) for url in (self.url, self._watched.url)}
        return lambda: senders[self._target]()

    def job(self, operation, request):
        """Submit it and wait for its result. With a file, `operation` may have a query."""
        if isinstance(request, bytes):
            submit = self.request(f"/jobs/{operation}", request)
        else:
            submit = self.request("/jobs", {"operation": operation, "request": request})

        def run():
            poll = self.request(f"/jobs/{orjson.loads(submit())['job_id']}")
            while b'"status":"done"' not in (reply := poll())[:200]:
                assert b'"status":"failed"' not in reply[:200], reply
                time.sleep(0.003)

        return run

    def measure(self, call):
        """Seconds, and the server's peak memory above its level at rest."""
        taken, self._target = typical_seconds(call), self._watched.url
        if taken < 0.5:  # slower work has loaded its libraries on a smaller input
            call()
        peak, self._target = self._watched.peak_growth(call), self.url
        return taken, peak

    def rows(self, work, size, ways, peer=None, peer_work=None):
        """A row of the table for each way to do the work. A job's memory is its route's, so is left out."""
        theirs = peer and typical_seconds(peer_work)
        for way, call in ways.items():
            ours = (typical_seconds(call), None) if way in ("job", "Python", "core") else self.measure(call)
            yield work, way, size, *ours, peer, theirs, None


@contextmanager
def open_bench():
    settings = {"cache_bytes": 0, "stored_results_bytes": 0}
    with tempfile.TemporaryDirectory() as folder, Server(folder, **settings) as timed:
        with mock.patch.dict(os.environ, GLIBC_TUNABLES="glibc.malloc.mmap_threshold=65536"):
            watched = Server(folder, **settings)
        with watched:
            for server in (timed, watched):  # this waits for a child, and so for the libraries to be imported
                server.client.upload(features=[[0.0]])
            yield Bench(timed, watched)


_SCRIPT = """
wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
local body, count = [==[%s]==], os.time() %% 10000 * 100000
wrk.body = body
if body:find("COUNT") then
  request = function()
    count = count + 1
    return wrk.format(nil, nil, nil, (body:gsub("COUNT", string.format("%%09d", count))))
  end
end
"""


def request_rate(url, body, duration=3, connections=16):
    """Requests a second under wrk. COUNT in the body becomes nine new digits each time."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "request.lua")
        script.write_text(_SCRIPT % encode(body).decode())
        command = ["wrk", "-t1", f"-c{connections}", f"-d{duration}s", "--timeout", "30s", "-s", script, url]
        report = subprocess.check_output(command, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])
