"""The one table from conditions to HTTP statuses, and errors as RFC 9457 problem details."""

from dataclasses import dataclass
from http import HTTPStatus

from mtbayes import errors
from mtbayes.api.exchange import Response
from mtbayes.schemas.base import Reply, to_json

MEDIA_TYPE = "application/problem+json"

_STATUS: dict[type, int] = {
    errors.MalformedJson: 400,
    errors.Cancelled: 400,  # nobody is left to read it
    errors.Unauthorized: 401,
    errors.ForeignOrigin: 403,
    errors.NotFound: 404,
    errors.StalledUpload: 408,
    errors.Unopenable: 409,
    errors.InUse: 409,
    errors.TooLarge: 413,
    errors.UnsupportedEncoding: 415,
    errors.InvalidInput: 422,
    errors.TimedOut: 422,
    errors.QuotaExceeded: 429,
    errors.TooManyJobs: 429,
    errors.Overloaded: 503,
    errors.Unavailable: 503,
}
_HEADERS = {
    401: [(b"www-authenticate", b"Bearer")],
    415: [(b"accept-encoding", b"gzip")],
    429: [(b"retry-after", b"5")],
    503: [(b"retry-after", b"1")],
}


@dataclass
class Problem(Reply):
    type: str
    title: str
    status: int
    code: str
    """Stable: test this, not the text."""
    detail: str
    """The field, or the row and column, and what to do."""


def problem(status: int, code: str, detail: str) -> Response:
    body = Problem(
        "about:blank", HTTPStatus(status).phrase, status, code, detail.encode(errors="replace").decode()
    )
    return Response(status, to_json(body), MEDIA_TYPE, [*_HEADERS.get(status, ())])


def problem_for(error: errors.MtbayesError) -> Response:
    status = next(_STATUS[kind] for kind in type(error).__mro__ if kind in _STATUS)
    return problem(status, error.code, str(error))


def no_route(allowed: list[str]) -> Response:
    """For a path that has only these methods, or none."""
    if not allowed:
        return problem(404, "not_found", "No route has this path. See /docs.")
    methods = ", ".join(allowed)
    response = problem(405, "method_not_allowed", f"This path takes only {methods}. See /docs.")
    response.headers.append((b"allow", methods.encode()))
    return response
