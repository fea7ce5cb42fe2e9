"""Prometheus metrics. With several workers, `mtbayes serve` has them share a folder of counters."""

import os
from functools import cache

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_BUCKETS = (0.0005, 0.002, 0.01, 0.05, 0.25, 1, 5, 30, 120)
_REQUESTS = Counter("mtbayes_requests", "Requests answered", ["method", "route", "status", "cache"])
_DURATION = Histogram("mtbayes_request_duration_seconds", "Time to answer", ["route"], buckets=_BUCKETS)
WARNED = Counter("mtbayes_warned_replies", "Replies with warnings", ["route"])


@cache
def _series(method: str, route: str, status: int, cached: str) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status, cached), _DURATION.labels(route)


def record(method: str, route: str, status: int, cached: str, seconds: float) -> None:
    requests, duration = _series(method, route, status, cached)
    requests.inc()
    duration.observe(seconds)


def exposition() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
