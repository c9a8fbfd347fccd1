"""OpenAI's Chat Completions API, and the many servers that imitate it."""

from snapcompact.formats.adapter import Adapter, blocks_of, result_parts, string, unknown
from snapcompact.formats.codec import Json
from snapcompact.formats.flatten import flatten
from snapcompact.formats.media import from_audio, from_file, from_url, png_url
from snapcompact.formats.metadata import THINKING_KEYS, metadata
from snapcompact.formats.transcript import (
    Attachment,
    Call,
    Data,
    Part,
    Prose,
    Result,
    Thinking,
    Turn,
)

_CONTENT_KEYS = frozenset(
    ("role", "content", "name", "refusal", "audio", "function_call", "tool_calls", "tool_call_id")
)


class OpenAIChat(Adapter):
    api = "openai-chat"
    history_key = "messages"
    preamble_keys = ("tools", "functions", "response_format")

    def without_thinking(self, message: Json) -> Json | None:
        rest = {key: value for key, value in message.items() if key not in THINKING_KEYS}
        return rest if self._read_content(rest).parts else None

    def image_block(self, png: bytes, detail: str | None) -> Json:
        image = {"url": png_url(png), **({"detail": detail} if detail else {})}
        return {"type": "image_url", "image_url": image}

    def with_result(
        self, message: Json, slot: int, text: str, images: list[Json]
    ) -> tuple[Json, list[Json]]:
        others = [b for b in blocks_of(message.get("content")) if isinstance(_part(b), Attachment)]
        return {**message, "content": [self.text_block(text), *others] if others else text}, images

    def tool_definition(self, name: str, description: str, schema: Json) -> Json:
        function = {"name": name, "description": description, "parameters": schema}
        return {"type": "function", "function": function}

    def tool_result(self, tool_call: Json, text: str, *, failed: bool) -> Json:
        return {"role": "tool", "tool_call_id": tool_call.get("id"), "content": text}

    def _read(self, message: Json) -> Turn:
        turn = self._read_content(message)
        # A system message stays as it is, and only pure text can count as a repeated reminder.
        if not _CONTENT_KEYS.issuperset(message) and not turn.stay:
            turn.parts += metadata(message, (key for key in message if key not in _CONTENT_KEYS))
        return turn

    def _read_content(self, message: Json) -> Turn:
        role = string(message["role"])
        parts = [_part(block) for block in blocks_of(message.get("content"))]
        if role in ("user", "assistant") and parts and message.get("name"):
            parts.append(Data("author", string(message["name"])))
        if role == "user":
            return Turn("user", parts)
        if role in ("tool", "function"):
            call_id = string(message.get("tool_call_id") or message.get("name"))
            return Turn("tool", result_parts(Result(call_id, "", slot=0), parts))
        if role != "assistant":
            return Turn("system", parts, "floating")
        parts[:0] = [Thinking(flatten(message[key])) for key in THINKING_KEYS if message.get(key)]
        if message.get("refusal"):
            parts.append(Prose(string(message["refusal"])))
        if message.get("audio"):
            parts.append(Attachment("audio", reference=string(message["audio"].get("id"))))
        if legacy := message.get("function_call"):
            parts.append(self._read_call({"id": legacy["name"], "function": legacy}))
        parts += map(self._read_call, message.get("tool_calls") or ())
        return Turn("assistant", parts)

    def _read_call(self, tool_call: Json) -> Part:
        call = tool_call.get("function") or tool_call["custom"]
        arguments = call.get("arguments", call.get("input", ""))
        return Call(string(tool_call.get("id")), string(call["name"]), arguments)


def _part(block: Json) -> Part:
    kind = string(block["type"])
    if kind in ("text", "refusal"):
        return Prose(string(block[kind]))
    # Other hosts also take `video_url` and `audio_url`.
    if kind in ("image_url", "video_url", "audio_url"):
        link = block[kind] if isinstance(block[kind], dict) else {"url": block[kind]}
        detail = string(link.get("detail")) or None
        return from_url(string(link["url"]), kind.removesuffix("_url"), block, detail)
    if kind == "file":
        return from_file(block[kind], block)
    if kind == "input_audio":
        return from_audio(block)
    return unknown(kind, block)
