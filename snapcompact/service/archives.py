"""`/archives/{id}`: recall of the exact source."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Path, Query, Request, Response

from snapcompact.apis import Api
from snapcompact.compaction import RECALL_TOOL_NAME, Archive, SearchResult, Summary, TurnText
from snapcompact.compaction.archive import MAX_TURN_CHARS
from snapcompact.errors import NotFoundError, TooLargeError
from snapcompact.formats import Json, dumps
from snapcompact.service.bodies import require_media_type
from snapcompact.service.context import Caller, CurrentCaller
from snapcompact.service.schemas import json_body, parse_object

T = TypeVar("T")

router = APIRouter(prefix="/archives/{archive_id}")

MAX_CALL_BYTES = 1_000_000

_MEDIA_TYPE = re.compile(r"[a-z]{1,20}/[a-z0-9.+-]{1,100}")
# An attachment may be HTML or SVG from anywhere, and must never run as one of our pages.
_DOWNLOAD_HEADERS = {"Content-Disposition": "attachment", "Content-Security-Policy": "sandbox"}
_CALL_EXAMPLES = {
    "anthropic": {
        "type": "tool_use",
        "id": "toolu_01",
        "name": RECALL_TOOL_NAME,
        "input": {"query": "test_case_7"},
    },
    "openai-responses": {
        "type": "function_call",
        "call_id": "call_01",
        "name": RECALL_TOOL_NAME,
        "arguments": '{"turn": 1, "first_line": 5, "last_line": 9}',
    },
}


@dataclass(frozen=True)
class Reader:
    """Opens the caller's archive and reads it in a worker thread."""

    archive_id: str
    caller: Caller
    request: Request

    async def run(self, read: Callable[[Archive], T]) -> T:
        return await self.caller.context.reading.run(
            lambda: read(self.caller.compactor.archive(self.archive_id)), request=self.request
        )

    async def json(self, read: Callable[[Archive], Any]) -> Response:
        # FastAPI's own encoder refuses lone surrogates, which exact source may hold.
        body = await self.run(lambda archive: dumps(read(archive)))
        return Response(body, media_type="application/json")


async def _reader(archive_id: str, caller: CurrentCaller, request: Request) -> Reader:
    return Reader(archive_id, caller, request)


Opened = Annotated[Reader, Depends(_reader)]
Number = Annotated[int, Path(description="Counted from 1.", examples=[1])]


@router.get("", response_model=Summary)
async def summary(opened: Opened) -> Response:
    """The turns and pages that this id reaches."""
    return await opened.json(lambda archive: archive.summary().to_dict())


@router.delete("", status_code=204)
async def delete(opened: Opened) -> None:
    """Removes the source and the pages of every volume that this id reaches."""
    await opened.run(Archive.delete)


@router.get("/search", response_model=SearchResult)
async def search(
    opened: Opened,
    q: Annotated[str, Query(description="Literal text.", examples=["test_case_7"])],
    fuzzy: Annotated[bool, Query(description="Ignore case and up to two errors.")] = False,
    offset: int = 0,
    limit: int = 20,
) -> Response:
    """The exact source around each match, with its turn and page."""
    return await opened.json(
        lambda archive: archive.search(q, fuzzy=fuzzy, offset=offset, limit=limit).to_dict()
    )


@router.get("/turns/{turn}", response_model=TurnText)
async def turn_text(
    opened: Opened,
    turn: Number,
    first_line: int | None = None,
    last_line: int | None = None,
    offset: Annotated[int, Query(description="In characters, like `limit`.")] = 0,
    limit: int = MAX_TURN_CHARS,
    thinking: bool = False,
) -> Response:
    """One turn's exact text, or some of its lines."""
    return await opened.json(
        lambda archive: archive.turn(
            turn,
            first_line=first_line,
            last_line=last_line,
            offset=offset,
            limit=limit,
            thinking=thinking,
        ).to_dict()
    )


@router.get("/turns/{turn}/message")
async def message(opened: Opened, turn: Number) -> Response:
    """One turn in its vendor's own form."""
    return await opened.json(lambda archive: archive.message(turn))


@router.get(
    "/turns/{turn}/attachments/{number}",
    response_class=Response,
    responses={200: {"content": {"*/*": {}}}},
)
async def attachment(opened: Opened, turn: Number, number: Number) -> Response:
    """An image or document of a turn, as it was sent."""
    file = await opened.run(lambda archive: archive.attachment(turn, number))
    if not file.data:
        raise NotFoundError(f"the request only pointed at this file; see turns/{turn}/message")
    known = _MEDIA_TYPE.fullmatch(file.media_type)
    media_type = file.media_type if known else "application/octet-stream"
    return Response(file.data, headers={"Content-Type": media_type, **_DOWNLOAD_HEADERS})


@router.get(
    "/pages/{number}.png", response_class=Response, responses={200: {"content": {"image/png": {}}}}
)
async def page(opened: Opened, number: Number) -> Response:
    """One page. If it was evicted, it is drawn again."""
    return Response(await opened.run(lambda archive: archive.page(number)), media_type="image/png")


@router.post(
    "/recall", response_model=Json, openapi_extra=json_body({"type": "object"}, **_CALL_EXAMPLES)
)
async def recall(
    opened: Opened, caller: CurrentCaller, request: Request, api: Api | None = None
) -> Response:
    """Takes the model's call of the recall tool, and gives the tool result to append."""
    require_media_type(request, "application/json")
    bodies, encoding = caller.context.bodies, request.headers.get("content-encoding")
    body = await bodies.read(request)

    def answer(archive: Archive) -> Json:
        call = bodies.decompress(body, encoding)
        if len(call) > MAX_CALL_BYTES:
            raise TooLargeError(f"the body is over {MAX_CALL_BYTES:,} bytes; send one tool call")
        return archive.answer(parse_object(call), api=api)

    return await opened.json(answer)
