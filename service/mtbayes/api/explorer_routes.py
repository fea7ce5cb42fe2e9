"""The explorer page: static files that call the public API."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_FOLDER = Path(__file__).parent / "explorer"
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


def add_explorer(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def explorer() -> FileResponse:
        return FileResponse(_FOLDER / "index.html", headers={"Content-Security-Policy": _POLICY})

    app.mount("/explorer", StaticFiles(directory=_FOLDER))
