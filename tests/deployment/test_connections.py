"""Clients that stall."""

import json
import resource
import socket
import sys
from contextlib import ExitStack

import psutil
import pytest

from benchmarks.harness import fresh_server, wait_until

HEAD = b"POST /bayes-risk HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture(scope="module")
def impatient():
    with fresh_server(stall_seconds=0.9) as server:
        yield server


def connect(stack, server, sent=b""):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.client.base_url.port), 20))
    connection.sendall(sent)
    return connection


def until_closed(connection):
    with connection.makefile("rb") as file:
        return file.read()


def test_half_a_head_or_half_a_body_is_timed_out(impatient):
    whole = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with ExitStack() as stack:
        silent, half_a_head = connect(stack, impatient), connect(stack, impatient, HEAD)
        bodies = [connect(stack, impatient, HEAD + b"Content-Length: %d\r\n\r\n{" % n) for n in (9, 10**7)]
        second, resting = connect(stack, impatient, whole), connect(stack, impatient, whole)
        for connection in (second, resting):
            received = b""
            while not received.endswith(b"}"):
                received += connection.recv(1000)
        second.sendall(HEAD)
        assert [until_closed(one) for one in (silent, half_a_head, second)] == [b""] * 3
        for head, _, body in (until_closed(one).partition(b"\r\n\r\n") for one in bodies):
            assert (head[:12], json.loads(body)["code"]) == (b"HTTP/1.1 408", "stalled_upload")
        resting.sendall(whole)
        assert resting.recv(12) == b"HTTP/1.1 200"


def test_a_long_computation_is_no_stall_but_a_reply_that_is_never_read_is(impatient):
    tasks = [{"snr": 1, "alpha": 1, "eta": 1}]
    axes = [{"parameter": "snr", "start": 1, "stop": 2, "steps": 1_000_000}]
    body = json.dumps({"specification": {"tasks": tasks}, "axes": axes}).encode()
    with ExitStack() as stack:
        deaf = connect(
            stack, impatient, b"POST /sweep HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )
        assert deaf.recv(12) == b"HTTP/1.1 200"
        open_ports = psutil.Process(impatient.process.pid).net_connections
        wait_until(lambda: deaf.getsockname() not in [one.raddr for one in open_ports()], 20)
    assert len(impatient.client.call("/sweep", content=body)["tasks"][0]["risk"]) == 1_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_more_silent_connections_than_open_files_do_not_keep_it_down(impatient):
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    psutil.Process(impatient.process.pid).rlimit(psutil.RLIMIT_NOFILE, (1024, 1024))
    with ExitStack() as stack:
        for _ in range(1050):
            connect(stack, impatient)
        command = HEAD.replace(b"POST /bayes-risk", b"GET /readyz") + b"\r\n"
        wait_until(lambda: connect(stack, impatient, command).recv(12) == b"HTTP/1.1 200", 20)
