"""Every failure that snapcompact raises on purpose.

    SnapcompactError
      InvalidInputError    400  malformed, or an unknown option value
      UnauthorizedError    401  missing or wrong API key
      NotFoundError        404  no such archive, turn or page
      TooLargeError        413  past a stated limit
      CannotCompactError   422  well-formed, but it cannot be done
      BusyError            503  past capacity
      StoreError           503  the store cannot be reached, read or written

A message is one line that names the cause and the remedy. It never quotes a transcript.
"""

from typing import ClassVar


class SnapcompactError(Exception):
    status: ClassVar[int] = 500
    title: ClassVar[str] = "Internal error"

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class InvalidInputError(SnapcompactError):
    status = 400
    title = "Malformed input"


class UnauthorizedError(SnapcompactError):
    status = 401
    title = "Unauthorized"


class NotFoundError(SnapcompactError):
    status = 404
    title = "Not found"


class TooLargeError(SnapcompactError):
    status = 413
    title = "Over a limit"


class CannotCompactError(SnapcompactError):
    status = 422
    title = "Cannot be done"


class BusyError(SnapcompactError):
    status = 503
    title = "Busy"


class StoreError(SnapcompactError):
    status = 503
    title = "Store unavailable"
