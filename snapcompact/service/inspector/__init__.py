"""The inspector at `/`: three static files and the routes that they call."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from snapcompact.compaction import Options
from snapcompact.formats import Json
from snapcompact.models import all_profiles
from snapcompact.renderer import STYLES, Ink
from snapcompact.service.bodies import require_media_type
from snapcompact.service.context import CurrentCaller
from snapcompact.service.events import read_events
from snapcompact.service.inspector.preview import preview
from snapcompact.service.savings import PricedEvent, price_events

router = APIRouter()

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
STATIC_FILES = {
    "/": ("index.html", "text/html"),
    "/inspector.css": ("inspector.css", "text/css"),
    "/inspector.js": ("inspector.js", "text/javascript"),
}


def _serving(name: str, media_type: str) -> Callable[[], Response]:
    headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY, "Referrer-Policy": "no-referrer"}
    return lambda: Response((files(__name__) / name).read_bytes(), 200, headers, media_type)


for path, file in STATIC_FILES.items():
    router.add_api_route(path, _serving(*file), include_in_schema=False)


@router.get("/inspector/choices", include_in_schema=False)
def choices(caller: CurrentCaller) -> Json:
    profiles = all_profiles(models_file=caller.context.settings.models_file)
    return {
        "models": [profile.name for profile in profiles if profile.vision and profile.known],
        "styles": {name: style.description for name, style in STYLES.items()},
    }


@router.post("/inspector/preview", include_in_schema=False)
async def inspect(
    request: Request,
    caller: CurrentCaller,
    model: str | None = None,
    style: str | None = None,
    ink: Ink | None = None,
    budget_tokens: Annotated[int | None, Query(le=2**40)] = None,
    keep_recent_tokens: Annotated[int | None, Query(le=2**40)] = None,
) -> Response:
    require_media_type(request, "application/octet-stream")
    options = Options(
        model=model,
        style=style,
        ink=ink,
        budget_tokens=budget_tokens,
        keep_recent_tokens=keep_recent_tokens,
    )
    body = await caller.context.bodies.read(request)
    work = partial(preview, options=options, settings=caller.context.settings)
    return Response(await caller.process_body(request, body, work), media_type="application/json")


@router.get("/events")
async def events(caller: CurrentCaller) -> dict[Literal["events"], list[PricedEvent]]:
    """The caller's recent compactions, newest first, with their cost at list prices."""
    priced = await caller.context.reading.run(lambda: price_events(read_events(caller.store)))
    return {"events": priced}
