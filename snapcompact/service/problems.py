"""Failures as `application/problem+json` (RFC 9457)."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from snapcompact.errors import InvalidInputError, SnapcompactError

MEDIA_TYPE = "application/problem+json"
HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}


class ForbiddenError(SnapcompactError):
    status = 403
    title = "Forbidden"


class StalledUploadError(SnapcompactError):
    status = 408
    title = "Request timeout"


class UnsupportedMediaError(SnapcompactError):
    status = 415
    title = "Unsupported media type"


class Problem(BaseModel):
    title: str
    status: int
    detail: str = Field(description="The cause and the remedy. It never quotes a transcript.")
    field: str | None = None

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        return Response(self.model_dump_json(exclude_none=True), self.status, headers, MEDIA_TYPE)


def problem_response(error: SnapcompactError) -> Response:
    # An option's value, echoed in the message, may hold a lone surrogate.
    detail = str(error).encode(errors="backslashreplace").decode()
    problem = Problem(title=error.title, status=error.status, detail=detail, field=error.field)
    return problem.response(HEADERS_BY_STATUS.get(error.status))


def invalid_input(errors: Sequence[Any]) -> InvalidInputError:
    """The first of Pydantic's errors, without the input that they quote."""
    place = errors[0]["loc"] or ["body"]
    field = str(place[-1] if place[0] in ("query", "path") else place[0])[:60]
    return InvalidInputError(f"{field}: {errors[0]['msg']}; see /openapi.json", field=field)


async def on_invalid_parameter(request: Request, error: RequestValidationError) -> Response:
    return problem_response(invalid_input(error.errors()))


async def on_no_route(request: Request, error: HTTPException) -> Response:
    missing = "method for this route" if error.status_code == 405 else "route"
    detail = f"no such {missing}; /openapi.json lists them"
    problem = Problem(title=error.detail, status=error.status_code, detail=detail)
    return problem.response(error.headers)
