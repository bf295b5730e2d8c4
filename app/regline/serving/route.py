"""The one way to a handler: FastAPI's router finds the route, and the route is the exchange."""

from collections.abc import Callable, Coroutine
from typing import Never

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from regline.serving.exchange import Exchange
from regline.serving.pipeline import Handler, signature

_UNHONOURED = (
    "dependencies",
    "status_code",
    "response_model_include",
    "response_model_exclude",
    "response_model_exclude_unset",
    "response_model_exclude_defaults",
    "response_model_exclude_none",
    "max_body_size",
    "form_limits",
)


class GuardedRoute(APIRoute):
    """A route with the token, the limits and the queue on it.

    FastAPI's own way to a handler reads the body into Python floats before anything can refuse it.
    An option of FastAPI's that this would ignore fails at import.
    """

    def __init__(self, path: str, endpoint: Handler, **options: object) -> None:
        if unhonoured := [name for name in _UNHONOURED if options.get(name)]:
            raise TypeError(f"{path} cannot honour {', '.join(unhonoured)}")
        signature(endpoint)  # which refuses any parameter but `request`, `query` and `file`
        super().__init__(path, endpoint, **options)  # type: ignore[arg-type]
        self.app = self._serve

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        await Exchange(scope, receive, send).serve(self.path, self.endpoint)

    def get_route_handler(self) -> Callable[[Request], Coroutine[object, object, Response]]:
        """What FastAPI would call in a copy of the route, such as `include_router` makes."""

        async def refuse(_: Request) -> Never:
            raise RuntimeError("Mount regline.main.create_app(); its routes cannot be included.")

        return refuse
