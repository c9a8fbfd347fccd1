"""`POST /compact`"""

from functools import partial

from fastapi import APIRouter, Request, Response

from snapcompact.compaction import Compaction, Rendering
from snapcompact.formats import dumps
from snapcompact.service.bodies import require_media_type
from snapcompact.service.context import Caller, CurrentCaller
from snapcompact.service.schemas import (
    CompactAnswer,
    CompactBody,
    json_body,
    parse_object,
    validate,
)

router = APIRouter()

LOG = "".join(f"test_case_{n} passed in {n * 7 % 90} ms\n" for n in range(40))
EXAMPLES = {
    "text": {"text": LOG, "model": "claude-fable-5"},
    "request": {
        "budget_tokens": 60000,
        "request": {
            "model": "claude-fable-5",
            "max_tokens": 1024,
            "messages": [
                {"role": "user", "content": "Run the tests."},
                {"role": "assistant", "content": LOG},
                {"role": "user", "content": "Which was the slowest?"},
            ],
        },
    },
}


@router.post(
    "/compact",
    response_model=CompactAnswer,
    openapi_extra=json_body(CompactBody.model_json_schema(), **EXAMPLES),
)
async def compact(request: Request, caller: CurrentCaller) -> Response:
    """Turns text into image blocks, or a request into the smaller request to send instead."""
    require_media_type(request, "application/json")
    body = await caller.context.bodies.read(request)
    answer = await caller.process_body(request, body, partial(_answer, caller))
    return Response(answer, media_type="application/json")


def _answer(caller: Caller, body: bytes) -> bytes:
    asked = validate(CompactBody, parse_object(body))
    source = asked.source()
    result: Compaction | Rendering
    if isinstance(source, str) or asked.output == "blocks":
        result = caller.compactor.blocks(source, asked.options())
    else:
        result = caller.compactor.compact(source, asked.options())
    answer = dumps(result.to_dict())
    if not asked.dry_run:
        caller.record(result.report, via="compact", archive=result.archive)
    return answer
