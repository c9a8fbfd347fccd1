"""Turns as the planner sees them: numbered, hashed and priced."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, assert_never

from snapcompact.compaction.cost import Cost, total
from snapcompact.compaction.memo import Memo, key_of
from snapcompact.compaction.target import Target
from snapcompact.formats import Json, dumps, media
from snapcompact.formats.markers import may_have_markers, without_markers
from snapcompact.formats.transcript import (
    Attachment,
    Call,
    Data,
    Metadata,
    Part,
    Prose,
    Result,
    Thinking,
    Turn,
)
from snapcompact.renderer import Layout

_MESSAGE_TOKENS = 4
_TOOL_BLOCK_TOKENS = 20
# Encrypted thinking and search results are billed as the text they hide, not as their base64.
_SEALED_CHARS_PER_TOKEN = 4
# Vendors bill a PDF page as its text plus its picture; Gemini as a small picture alone.
_DOCUMENT_PAGE_TOKENS = 2500
_GEMINI_DOCUMENT_PAGE_TOKENS = 600
_RECORDING_CHARS_PER_TOKEN = 100
_UNMEASURED_IMAGE_PX = (2000, 2000)
_MARKER_BYTES = 256
_MARKED = ("system", "tools")

COSTS: Memo[Cost] = Memo(25_000)


@dataclass(frozen=True, slots=True)
class Picture:
    """A page that is planned, or a block that already exists."""

    cost: Cost
    block: Json | None = None
    record_id: str = ""
    index: int = 0
    layout: Layout | None = None


@dataclass(frozen=True, slots=True)
class Inlay:
    """What replaces a tool result that is drawn in place."""

    record_id: str
    slot: int
    text: str
    pages: tuple[Picture, ...]


@dataclass(slots=True)
class Entry:
    number: int
    message: Any
    turn: Turn
    # The message as JSON without its cache markers, which move from one request to the next.
    data: bytes = field(repr=False)
    key: str
    cost: Cost
    is_marked: bool = False
    # Set once a result is drawn in place: by this call (`inlays`) or by an earlier one.
    original: "Entry | None" = None
    inlays: tuple[Inlay, ...] = ()
    inlay_ids: tuple[str, ...] = ()
    # A user message of ours that holds the pages of a result, where results cannot hold images.
    is_companion: bool = False
    is_prompt: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_prompt = self.turn.role == "user" and Result not in map(type, self.turn.parts)

    @property
    def source(self) -> "Entry":
        return self.original or self


def measure(target: Target, number: int, message: Any, turn: Turn) -> Entry:
    data = dumps(message)
    if is_marked := may_have_markers(data):
        data = dumps(without_markers(message))
    key = key_of(data)
    if (cost := COSTS.get(memo_key := target.key + key)) is None:
        cost = Cost(0 if turn.role == "text" else _MESSAGE_TOKENS, 0, len(data) + 1)
        for part in turn.parts:
            cost += part_cost(target, part)
        COSTS.put(memo_key, cost)
    return Entry(number, message, turn, data, key, cost, is_marked)


def preamble_cost(target: Target, body: Json) -> tuple[str, Cost]:
    """The key and cost of everything in the request but its history."""
    unmarked = {key: without_markers(value) for key, value in body.items() if key in _MARKED}
    text = target.adapter.preamble(body | unmarked)
    size = len(dumps({**body, **unmarked, target.adapter.history_key: []})) + _MARKER_BYTES
    return key_of(text), Cost(target.profile.text_tokens(text), 0, size)


def part_cost(target: Target, part: Part) -> Cost:
    """Without its bytes, which are counted for a whole message."""
    count = target.profile.text_tokens
    match part:
        case Metadata():
            return Cost()
        case Prose() | Data():
            return Cost(count(part.text))
        case Result():
            sealed = part.sealed_chars // _SEALED_CHARS_PER_TOKEN
            return Cost(count(part.text) + sealed + _TOOL_BLOCK_TOKENS)
        case Call():
            given = part.arguments
            arguments = given if isinstance(given, str) else dumps(given).decode()
            return Cost(count(part.name + arguments) + _TOOL_BLOCK_TOKENS)
        case Thinking():
            return Cost(max(count(part.text), part.sealed_chars // _SEALED_CHARS_PER_TOKEN))
        case Attachment():
            return _attachment_cost(target, part)
        case _:
            assert_never(part)


def cost_of(pictures: Iterable[Picture]) -> Cost:
    return total(picture.cost for picture in pictures)


def carried(target: Target, attachment: Attachment) -> Picture:
    """An attachment as a block of the archive's message."""
    block = without_markers(attachment.block)
    return Picture(part_cost(target, attachment) + Cost(bytes=len(dumps(block)) + 1), block)


def _attachment_cost(target: Target, attachment: Attachment) -> Cost:
    profile = target.profile
    if attachment.is_image:
        size_px = media.image_size(attachment.base64) or _UNMEASURED_IMAGE_PX
        tokens = profile.image_tokens(*size_px, detail=attachment.detail)
        is_oversized = max(size_px) > (profile.many_images_max_edge_px or max(size_px))
        return Cost(tokens + profile.image_overhead_tokens, 1, 0, is_oversized)
    if attachment.media_type.startswith("text/"):
        return Cost(profile.text_tokens(media.decoded(attachment.base64).decode(errors="replace")))
    if attachment.media_type.startswith(("audio", "video")) and attachment.base64:
        return Cost(len(attachment.base64) // _RECORDING_CHARS_PER_TOKEN)
    is_gemini = target.adapter.api == "gemini"
    page_tokens = _GEMINI_DOCUMENT_PAGE_TOKENS if is_gemini else _DOCUMENT_PAGE_TOKENS
    return Cost(media.pdf_pages(attachment.base64) * page_tokens)
