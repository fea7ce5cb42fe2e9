"""One JSON object per line, on standard error. No key and no row is ever logged."""

import logging
import sys
import traceback
from typing import Any, TextIO

import orjson

log = logging.getLogger("mtbayes")


class Failure(Exception):
    """An exception's type and place. Its text is left out, as it may quote the caller's data."""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        if isinstance(error, cls):
            return error
        frames = traceback.extract_tb(error.__traceback__)
        return cls(type(error).__name__, [f"{one.filename}:{one.lineno} {one.name}" for one in frames])


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {"time": record.created, "level": record.levelname.lower()}
        line |= {"message": record.getMessage(), **getattr(record, "fields", {})}
        if record.exc_info and record.exc_info[1]:
            line["exception"], line["traceback"] = Failure.of(record.exc_info[1]).args
        return orjson.dumps(line).decode()


def json_handler(stream: TextIO) -> logging.Handler:
    handler = logging.StreamHandler(stream)
    handler.setFormatter(JsonFormatter())
    return handler


def configure_logs() -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[json_handler(sys.stderr)], force=True)
    logging.captureWarnings(True)
    for name in ("mtbayes", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
