"""Timing requests with as little of the client's own cost as possible."""

import http.client
import re
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import orjson


def encode(body):
    return (
        body
        if body is None or isinstance(body, bytes)
        else orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    )


def sender(url, body=None, accept="application/json"):
    """A function that sends the request on a kept connection and returns the reply. No body is a GET."""
    parts, content = urlsplit(url), encode(body)
    connection = http.client.HTTPConnection(parts.netloc, timeout=600)
    headers = {"Content-Type": "application/json", "Accept": accept}

    def send():
        connection.request(
            "GET" if content is None else "POST", f"{parts.path}?{parts.query}", content, headers
        )
        reply = connection.getresponse()
        data = reply.read()
        if reply.status >= 400:
            raise RuntimeError(f"{parts.path}: {reply.status} {data[:300]}")
        return data

    return send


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


def request_rate(url, body, seconds=3, connections=16):
    """Requests a second under wrk. COUNT in the body becomes nine new digits each time."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "request.lua")
        script.write_text(_SCRIPT % encode(body).decode())
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", script, url]
        report = subprocess.check_output(command, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])
