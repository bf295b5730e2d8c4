"""The routes for whoever runs the service. None is queued or refused, and none needs a token."""

from dataclasses import dataclass

from fastapi import APIRouter, Request, Response

from regline.estimation.errors import Refusal
from regline.estimation.records import Record
from regline.serving import metrics
from regline.serving.problems import ServiceCode
from regline.serving.service import Call

router = APIRouter(tags=["operations"])


@dataclass(frozen=True)
class Health(Record):
    """The service is up."""

    status: str
    """Always `ok`."""


@router.get("/healthz", operation_id="health")
async def health() -> Health:
    """Say that the service is up."""
    return Health("ok")


@router.get("/readyz", operation_id="ready")
async def ready(request: Request) -> Health:
    """Say whether to send the service more requests. From SIGTERM on, the answer is 503."""
    if Call.of(request.scope).service.stopping:
        raise Refusal(ServiceCode.OVERLOADED, "The service is stopping. Use another replica.")
    return Health("ok")


@router.get("/metrics", include_in_schema=False)
async def exposition() -> Response:
    return Response(metrics.exposition(), media_type=metrics.MEDIA_TYPE)
