"""Health, metrics and the model list."""

import asyncio
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from snapcompact.errors import BusyError, StoreError
from snapcompact.models import Profile, all_profiles
from snapcompact.service.context import Context, CurrentCaller

router = APIRouter()

STORE_PROBE_SECONDS = 0.25


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    store: Literal["ok", "slow", "unavailable"]


class Models(BaseModel):
    models: list[Profile]


@router.get("/healthz", openapi_extra={"security": []})
async def health(request: Request) -> Health:
    """Always 200 while the process serves: it still compacts and relays without its store."""
    context: Context = request.app.state.context
    probe = context.reading.run(lambda: context.store.touch("page", ["health"]), key="health")
    with suppress(TimeoutError, BusyError):
        try:
            await asyncio.wait_for(probe, STORE_PROBE_SECONDS)
        except StoreError:
            return Health(status="degraded", store="unavailable")
        return Health(status="ok", store="ok")
    return Health(status="degraded", store="slow")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(caller: CurrentCaller) -> Response:
    """Prometheus metrics, summed over this server's workers."""
    return Response(caller.context.metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/models")
def models(caller: CurrentCaller) -> Models:
    """Each model profile: page size, limits, default style and the evidence for that style."""
    profiles = all_profiles(models_file=caller.context.settings.models_file)
    return Models(models=profiles)
