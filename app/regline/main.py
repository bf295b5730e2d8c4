"""The application: routes and middleware put together."""

import gc
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import Scope

from regline.api import openapi, operations, routes
from regline.estimation.errors import Refusal
from regline.serving.allocator import reuse_freed_memory
from regline.serving.monitoring import PROBES, Observed, problem_response
from regline.serving.service import Service
from regline.settings import Settings, memory_limit

_STATIC = Path(__file__).parent / "static"
_PAGE_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"


async def _page() -> FileResponse:
    return FileResponse(_STATIC / "index.html", headers={"content-security-policy": _PAGE_POLICY})


def _is_probe(scope: Scope) -> bool:
    return str(scope["path"]).endswith(PROBES)


def _log_limits(settings: Settings) -> None:
    limits = settings.model_dump(exclude={"api_keys"}) | {"container_bytes": memory_limit()}
    logging.getLogger("regline").info("Settings", extra={"fields": limits})


def create_app(settings: Settings | None = None) -> FastAPI:
    """The service, for any ASGI server, or to mount in another application."""
    settings = settings or Settings.from_environment()
    service = Service(settings, handlers=routes.__name__)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        """What is only right where the process is the service's own."""
        _log_limits(settings)
        reuse_freed_memory(settings)
        gc.freeze()  # or each full collection would walk all that was imported, for 50 ms
        await service.pool.warm_up()
        yield
        await service.pool.close()

    app = FastAPIOffline(
        title="Regline",
        routes=[*routes.router.routes, *operations.router.routes],
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        exception_handlers={HTTPException: problem_response, Refusal: problem_response},
        # FastAPI's logs would hold the messages of exceptions, and so perhaps data.
        telemetry={"metrics": False, "logs": False, "exclude": _is_probe},
    )
    app.openapi = cache(lambda: openapi.document(app))  # type: ignore[method-assign]
    app.add_api_route("/", _page, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC))
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["authorization", "content-encoding", "x-request-id"],
            expose_headers=["retry-after", "x-request-id"],
        )
    app.add_middleware(Observed, service=service)
    return app
