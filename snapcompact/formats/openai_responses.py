"""OpenAI's Responses API."""

from collections.abc import Sequence
from typing import Any

from snapcompact.formats.adapter import Adapter, blocks_of, caller_of, result_parts, string, unknown
from snapcompact.formats.codec import Json
from snapcompact.formats.flatten import flatten, readable
from snapcompact.formats.media import from_audio, from_file, from_url, png_url
from snapcompact.formats.metadata import metadata
from snapcompact.formats.transcript import Attachment, Call, Part, Prose, Result, Thinking, Turn

_SETTINGS = ("additional_tools", "configuration_update")
_REMINDERS = ("current_time_reminder", "reasoning_deadline")
_OWN_TOOLS = ("function_call", "custom_tool_call")
_TAKE_IMAGES = ("function_call_output", "custom_tool_call_output")
_OUTCOME = ("approve", "reason", "output", "error")
_BOOKKEEPING = ("type", "id", "call_id", "status", "name", "caller", "fingerprint")


class OpenAIResponses(Adapter):
    api = "openai-responses"
    history_key = "input"
    preamble_keys = ("instructions", "tools", "text")

    def history(self, body: Json) -> list[Any]:
        if body.get("input") is None and (self.held_by_server(body, []) or body.get("prompt")):
            return []
        return super().history(body)

    def held_by_server(self, body: Json, history: Sequence[Any]) -> str | None:
        for field in ("previous_response_id", "conversation"):
            if body.get(field):
                return field
        kinds = [_kind(item) for item in history if isinstance(item, dict)]
        return "item_reference" if "item_reference" in kinds else None

    def without_thinking(self, message: Json) -> Json | None:
        return None

    def text_block(self, text: str) -> Json:
        return {"type": "input_text", "text": text}

    def image_block(self, png: bytes, detail: str | None) -> Json:
        return {"type": "input_image", "image_url": png_url(png), "detail": detail or "auto"}

    def with_result(
        self, message: Json, slot: int, text: str, images: list[Json]
    ) -> tuple[Json, list[Json]]:
        others = [b for b in blocks_of(message["output"]) if isinstance(_part(b), Attachment)]
        return {**message, "output": [self.text_block(text), *images, *others]}, []

    def tool_definition(self, name: str, description: str, schema: Json) -> Json:
        function = {"name": name, "description": description, "parameters": schema}
        return {"type": "function", **function, "strict": False}

    def tool_result(self, tool_call: Json, text: str, *, failed: bool) -> Json:
        return {"type": "function_call_output", "call_id": tool_call.get("call_id"), "output": text}

    def _read(self, message: Json) -> Turn:
        kind = string(_kind(message))
        if kind == "message":
            parts: list[Part] = []
            for block in blocks_of(message.get("content")):
                parts.append(part := _part(block))
                if block.get("annotations") and isinstance(part, Prose):
                    parts += metadata(block, ["annotations"])
            role = message["role"]
            if role in ("user", "assistant"):
                return Turn(role, parts)
            return Turn("system", parts, "floating")
        if kind == "reasoning":
            texts = [*blocks_of(message.get("summary")), *blocks_of(message.get("content"))]
            text = "\n".join(string(block.get("text")) for block in texts)
            return Turn(
                "assistant", [Thinking(text, len(string(message.get("encrypted_content"))))]
            )
        if kind in _SETTINGS:
            return Turn("system", [unknown(kind, message)], "floating")
        if kind in _REMINDERS:
            return Turn("system", [unknown(kind, message)])
        if kind == "image_generation_call":
            return Turn("assistant", _generated_image(message))
        # An approval without the call that it led to would have the server run that call again.
        if approval_id := string(message.get("approval_request_id")):
            outcome = flatten(
                {key: message[key] for key in _OUTCOME if message.get(key) is not None}
            )
            result = Result(approval_id, outcome, failed=bool(message.get("error")))
            return Turn("assistant" if kind == "mcp_call" else "tool", [result])
        if kind.endswith("_call") or kind in ("program", "mcp_approval_request"):
            turn = Turn("assistant", [self._read_call(message)])
            # A namespace that only repeats the tool's name says nothing.
            if kind in _OWN_TOOLS and message.get("namespace") not in (None, message.get("name")):
                turn.parts += metadata(message, ["namespace"])
            return turn
        # A tool search loads tools for the rest of the conversation.
        if kind.endswith("_output") and kind != "tool_search_output":
            return Turn("tool", _output(kind, message))
        text, sealed_chars = readable(message)
        result = Result(string(message.get("call_id")), text, sealed_chars=sealed_chars)
        return Turn("tool" if kind == "tool_search_output" else "assistant", [result], "anchored")

    def _read_call(self, tool_call: Json) -> Part:
        kind = string(tool_call["type"])
        if kind == "function_call":
            arguments = tool_call["arguments"]
        elif kind == "custom_tool_call":
            arguments = tool_call["input"]
        else:
            arguments = {key: value for key, value in tool_call.items() if key not in _BOOKKEEPING}
        name = string(tool_call.get("name")) or kind.removesuffix("_call")
        call_id = string(tool_call.get("id" if kind == "mcp_approval_request" else "call_id"))
        return Call(call_id, name, arguments, caller_id=caller_of(tool_call, "caller_id"))


def _kind(item: Json) -> Any:
    is_reference = "id" in item and "role" not in item
    return item.get("type") or ("item_reference" if is_reference else "message")


def _output(kind: str, item: Json) -> list[Part]:
    call_id = string(item.get("call_id") or item.get("id"))
    result = Result(call_id, "", failed=item.get("status") in ("failed", "incomplete"))
    output: Any = item.get("output", item.get("result"))
    if kind in _TAKE_IMAGES and isinstance(output, str | list):
        result.slot = 0
        return result_parts(result, map(_part, blocks_of(output)))
    if kind == "computer_call_output":
        image = {key: output[key] for key in ("image_url", "file_id") if output.get(key)}
        detail = output.get("detail") or "auto"
        return [result, _part({"type": "input_image", **image, "detail": detail})]
    if kind == "video_read_call_output" and isinstance(output, dict):
        frames = [string(frame["image_url"]) for frame in blocks_of(output.get("frames"))]
        sounds = [string(output["audio"]["audio_url"])] if output.get("audio") else []
        return [result, *(from_url(url, "video", None) for url in frames + sounds)]
    result.text = flatten(output)
    return [result]


def _generated_image(item: Json) -> list[Part]:
    settings = {key: value for key, value in item.items() if key not in (*_BOOKKEEPING, "result")}
    image = Attachment(f"image/{item.get('output_format') or 'png'}", string(item.get("result")))
    return [Call("", "image_generation", settings), image]


def _part(block: Json) -> Part:
    kind = string(block["type"])
    if kind in ("input_text", "output_text", "text", "refusal"):
        return Prose(string(block.get("text", block.get("refusal"))))
    if kind == "input_image":
        url = string(block.get("image_url") or block.get("file_id"))
        return from_url(url, "image", block, string(block.get("detail")) or None)
    if kind == "input_file":
        return from_file(block, block)
    if kind == "input_audio":
        return from_audio(block)
    return unknown(kind, block)
