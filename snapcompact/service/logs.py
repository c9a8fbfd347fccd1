"""One JSON object a line on standard error, free of content and credentials."""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

logger = logging.getLogger("snapcompact")

# Other libraries put URLs and payloads in their messages, so only the place is logged.
TRUSTED_LOGGERS = ("snapcompact", "uvicorn")


def log(message: str, *, error: BaseException | None = None, **fields: object) -> None:
    level = logging.ERROR if error else logging.INFO
    logger.log(level, message, extra={"fields": fields | (_describe(error) if error else {})})


def _describe(error: BaseException) -> dict[str, object]:
    """Where it happened and not what it says, since an exception's text can quote its input."""
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    stack = [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]
    return {"error": type(error).__name__, "stack": stack}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        trusted = record.name.startswith(TRUSTED_LOGGERS)
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage() if trusted else f"{record.filename}:{record.lineno}",
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            entry |= _describe(record.exc_info[1])
        return json.dumps(entry, default=str)


LOG_CONFIG: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": f"{__name__}.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    # At INFO, uvicorn logs the query strings of WebSocket attempts.
    "root": {"level": "WARNING", "handlers": ["stderr"]},
    "loggers": {"snapcompact": {"level": "INFO"}},
}
