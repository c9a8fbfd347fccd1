"""Gemini's generateContent API, which takes each key in camel case and in snake case."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import pybase64

from snapcompact.formats.adapter import Adapter, blocks_of, string, unknown
from snapcompact.formats.codec import Json
from snapcompact.formats.flatten import flatten
from snapcompact.formats.metadata import metadata
from snapcompact.formats.transcript import Attachment, Call, Part, Prose, Result, Thinking, Turn

_SNAKE_CASE = {
    "codeExecutionResult": "code_execution_result",
    "executableCode": "executable_code",
    "fileData": "file_data",
    "fileUri": "file_uri",
    "functionCall": "function_call",
    "functionResponse": "function_response",
    "inlineData": "inline_data",
    "mediaResolution": "media_resolution",
    "mimeType": "mime_type",
}
_SIGNATURE_KEYS = ("thoughtSignature", "thought_signature")
_METADATA_KEYS = frozenset(("partMetadata", "part_metadata", "videoMetadata", "video_metadata"))
_CODE_CALL = "code_execution"


class Gemini(Adapter):
    api = "gemini"
    history_key = "contents"
    content_key = "parts"
    preamble_keys = ("systemInstruction", "system_instruction", "tools", "config")

    def history(self, body: Json) -> list[Any]:
        contents = body.get("contents")
        is_single = isinstance(contents, dict) or hasattr(contents, "parts")
        items = super().history({"contents": [contents]} if is_single else body)
        # The SDK takes bare strings and parts too, and makes one content of each run of them.
        parts = [self.text_block(item) if isinstance(item, str) else item for item in items]
        history: list[Any] = []
        for role, group in groupby(parts, _role_if_bare):
            run = list(group)
            history += [{"role": role, "parts": run}] if role else run
        return history

    def text_block(self, text: str) -> Json:
        return {"text": text}

    def image_block(self, png: bytes, detail: str | None) -> Json:
        data = {"mimeType": "image/png", "data": pybase64.b64encode_as_string(png)}
        return {"inlineData": data, **({"mediaResolution": {"level": detail}} if detail else {})}

    def with_result(
        self, message: Json, slot: int, text: str, images: list[Json]
    ) -> tuple[Json, list[Json]]:
        parts = list(_parts_of(message))
        key = "functionResponse" if parts[slot].get("functionResponse") else "function_response"
        answer = parts[slot][key]
        response = {"error" if _failed(answer.get("response")) else "output": text}
        parts[slot] = {**parts[slot], key: {**answer, "response": response}}
        # Beside the response rather than inside it, which only Gemini 3 and later take.
        return {**message, "parts": [*parts, *images]}, []

    def tool_definition(self, name: str, description: str, schema: Json) -> Json:
        declaration = {"name": name, "description": description, "parametersJsonSchema": schema}
        return {"functionDeclarations": [declaration]}

    def tool_result(self, tool_call: Json, text: str, *, failed: bool) -> Json:
        call = _field(tool_call, "functionCall") or tool_call
        link = {key: call[key] for key in ("id", "name") if call.get(key)}
        return {"functionResponse": {**link, "response": {"error" if failed else "output": text}}}

    def _read(self, message: Json) -> Turn:
        turn = Turn("assistant" if message.get("role") == "model" else "user", [])
        # It comes last, so that an archive's blocks are recognised whatever is noted on them.
        noted: list[Part] = []
        for slot, part in enumerate(_parts_of(message)):
            if answer := _field(part, "functionResponse"):
                turn.parts.append(_result(answer, slot))
                turn.parts += map(_part, _parts_of(answer))
            else:
                turn.parts.append(_part(part))
            if not _METADATA_KEYS.isdisjoint(part):
                noted += metadata(part, sorted(_METADATA_KEYS))
        turn.parts += noted
        return turn

    def _read_call(self, tool_call: Json) -> Part:
        return _part({"functionCall": tool_call} if "name" in tool_call else tool_call)


def _field(holder: Json, name: str) -> Any:
    return holder.get(name) or holder.get(_SNAKE_CASE[name])


def _parts_of(holder: Json) -> Sequence[Json]:
    """The REST API takes a single object wherever it takes a list."""
    parts = holder.get("parts")
    return [parts] if isinstance(parts, dict) else blocks_of(parts)


def _role_if_bare(item: Any) -> str | None:
    if not isinstance(item, dict) or "parts" in item or "role" in item:
        return None
    return "model" if _field(item, "functionCall") else "user"


def _failed(response: Any) -> bool:
    return isinstance(response, dict) and bool(response.get("error"))


def _result(answer: Json, slot: int) -> Result:
    response = answer.get("response") or {}
    values = list(response.values())
    is_wrapped = len(values) == 1 and isinstance(values[0], str)
    is_wrapped = is_wrapped and not response.keys().isdisjoint(("output", "result", "error"))
    text = values[0] if is_wrapped else flatten(response)
    name, tag = string(answer["name"]), string(answer.get("id"))
    return Result(name, text, _failed(response), slot=slot, tag=tag)


def _part(part: Json) -> Part:
    if part.get("thought"):
        return Thinking(string(part.get("text")))
    if part.get("text") is not None:
        return Prose(string(part["text"]))
    if call := _field(part, "functionCall"):
        # Calls pair by name: either side may leave out the id that the other has.
        name = string(call["name"])
        return Call(name, name, call.get("args") or {}, tag=string(call.get("id")))
    if code := _field(part, "executableCode"):
        return Call(_CODE_CALL, _CODE_CALL, string(code.get("code")))
    if run := _field(part, "codeExecutionResult"):
        failed = run.get("outcome") not in (None, "OUTCOME_OK")
        return Result(_CODE_CALL, string(run.get("output")), failed)
    unsigned = {key: value for key, value in part.items() if key not in _SIGNATURE_KEYS}
    if media := _field(part, "inlineData") or _field(part, "fileData"):
        return Attachment(
            string(_field(media, "mimeType")) or "document",
            string(media.get("data")),
            string(_field(media, "fileUri")),
            string((_field(part, "mediaResolution") or {}).get("level")) or None,
            unsigned,
        )
    return unknown("part", {key: unsigned[key] for key in unsigned if key not in _METADATA_KEYS})
