"""The one table from conditions to HTTP statuses, and errors as RFC 9457 problem details."""

from dataclasses import dataclass
from http import HTTPStatus

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from mtbayes import errors
from mtbayes.schemas.base import Reply, to_json
from mtbayes.schemas.parsing import explain

MEDIA_TYPE = "application/problem+json"

_STATUS: dict[type, int] = {
    errors.MalformedJson: 400,
    errors.Cancelled: 400,  # nobody is left to read it
    errors.Unauthorized: 401,
    errors.ForeignOrigin: 403,
    errors.NotFound: 404,
    errors.StalledUpload: 408,
    errors.Unopenable: 409,
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.TimedOut: 422,
    errors.QuotaExceeded: 429,
    errors.TooManyJobs: 429,
    errors.Overloaded: 503,
    errors.Unavailable: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "1"}}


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
    return Response(to_json(body), status, _HEADERS.get(status), MEDIA_TYPE)


def problem_for(error: errors.MtbayesError) -> Response:
    status = next(_STATUS[kind] for kind in type(error).__mro__ if kind in _STATUS)
    return problem(status, error.code, str(error))


async def on_bad_parameters(_: object, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    return problem_for(errors.InvalidInput(explain(error.errors())))


async def on_no_route(_: object, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    status = HTTPStatus(error.status_code)
    response = problem(status, status.name.lower(), "No route has this method and path. See /docs.")
    response.headers.update(error.headers or {})
    return response
