"""The one table from conditions to HTTP statuses, and errors as RFC 9457 problem details."""

from dataclasses import dataclass
from http import HTTPStatus

from starlette.responses import Response

from mtbayes import errors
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
    401: {"www-authenticate": "Bearer"},
    415: {"accept-encoding": "gzip"},
    429: {"retry-after": "5"},
    503: {"retry-after": "1"},
}


@dataclass
class ProblemDetails(Reply):
    type: str
    title: str
    status: int
    code: str
    """Stable: test this, not the text."""
    detail: str
    """The field, or the row and column, and what to do."""


def problem(status: int, code: str, detail: str, **headers: str) -> Response:
    detail = detail.encode(errors="replace").decode()
    body = to_json(ProblemDetails("about:blank", HTTPStatus(status).phrase, status, code, detail))
    return Response(body, status, _HEADERS.get(status, headers), MEDIA_TYPE)


def problem_for(error: errors.MtbayesError) -> Response:
    status = next(_STATUS[kind] for kind in type(error).__mro__ if kind in _STATUS)
    return problem(status, error.code, str(error))


def no_route(allowed: list[str]) -> Response:
    """For a path that has only these methods, or none."""
    if not allowed:
        return problem(404, "not_found", "No route has this path. See /docs.")
    methods = ", ".join(allowed)
    return problem(405, "method_not_allowed", f"This path takes only {methods}. See /docs.", allow=methods)
