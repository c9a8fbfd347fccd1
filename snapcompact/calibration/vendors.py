"""One call through each vendor's SDK. The SDKs are extras, imported on first use."""

import importlib
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from types import ModuleType
from typing import Any, Protocol

from snapcompact.apis import Api
from snapcompact.errors import InvalidInputError
from snapcompact.formats import Json
from snapcompact.formats.codec import plain

_RETRIES = 4
_TIMEOUT_SECONDS = 1200
_CLAUDE_MAX_TOKENS = 32_000
_COMPACTION_BETA = "compact-2026-09-04"


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0  # cached ones included
    cached_tokens: int = 0
    output_tokens: int = 0  # thinking included
    thinking_tokens: int = 0


@dataclass(frozen=True)
class Reply:
    text: str = ""
    usage: Usage = Usage()
    # From `compact`: the vendor's own messages, to send in place of the conversation.
    history: list[Json] = field(default_factory=list)


def total_usage(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*map(astuple, usages), strict=True)))


class Vendor(Protocol):
    def answer(self, messages: list[Json]) -> Reply: ...

    def compact(self, messages: list[Json]) -> Reply:
        """The history is empty if the vendor has no compaction of its own."""


def connect(api: Api, model: str, *, base_url: str | None, api_key: str | None) -> Vendor:
    """Without a URL or a key, the SDK looks in its usual environment variables."""
    if api == "gemini":
        genai = _sdk("google.genai", "gemini")
        options = {
            "base_url": base_url,
            "api_version": "v1beta",  # The SDK's default, v1, documents no resolution per image.
            "retry_options": {"attempts": _RETRIES + 1},
            "timeout": _TIMEOUT_SECONDS * 1000,
        }
        client = genai.Client(api_key=api_key, http_options=options)
        return _Gemini(client, model)
    shared = {"base_url": base_url, "api_key": api_key}
    patience = {"max_retries": _RETRIES, "timeout": _TIMEOUT_SECONDS}
    if api == "anthropic":
        return _Anthropic(_sdk("anthropic", "anthropic").Anthropic(**shared, **patience), model)
    client = _sdk("openai", "openai").OpenAI(**shared, **patience)
    return _Chat(client, model) if api == "openai-chat" else _Responses(client, model)


def _sdk(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InvalidInputError(
            f"this model needs the {module} package; run: pip install 'snapcompact[{extra}]'"
        ) from None


def _count(usage: Any, *path: str) -> int:
    """Compatible servers leave out much of the usage."""
    for name in path:
        usage = getattr(usage, name, None)
    return int(usage or 0)


@dataclass
class _Client:
    client: Any
    model: str

    def compact(self, messages: list[Json]) -> Reply:
        return Reply()


class _Anthropic(_Client):
    def answer(self, messages: list[Json]) -> Reply:
        message = self._create(messages)
        text = "".join(block.text for block in message.content if block.type == "text")
        return Reply(text, self._usage(message.usage))

    def compact(self, messages: list[Json]) -> Reply:
        message = self._create(messages, compaction={"type": "summarize"}, betas=[_COMPACTION_BETA])
        blocks = [plain(block) for block in message.content if block.type == "compaction"]
        history = [{"role": "assistant", "content": blocks}] if blocks else []
        return Reply(usage=self._usage(message.usage), history=history)

    def _create(self, messages: list[Json], **options: Any) -> Any:
        if messages[0]["content"][0]["type"] == "compaction":
            options["betas"] = [_COMPACTION_BETA]
        resource = self.client.beta.messages if options else self.client.messages
        return resource.create(
            model=self.model, max_tokens=_CLAUDE_MAX_TOKENS, messages=messages, **options
        )

    @staticmethod
    def _usage(usage: Any) -> Usage:
        # A compaction is billed, but left out of the totals.
        steps = getattr(usage, "iterations", None) or ()
        billed = [usage, *(step for step in steps if step.type == "compaction")]

        def total(*names: str) -> int:
            return sum(_count(part, name) for part in billed for name in names)

        return Usage(
            total("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
            total("cache_read_input_tokens"),
            total("output_tokens"),
            _count(usage, "output_tokens_details", "thinking_tokens"),
        )


class _Chat(_Client):
    def answer(self, messages: list[Json]) -> Reply:
        completion = self.client.chat.completions.create(model=self.model, messages=messages)
        usage = Usage(
            _count(completion.usage, "prompt_tokens"),
            _count(completion.usage, "prompt_tokens_details", "cached_tokens"),
            _count(completion.usage, "completion_tokens"),
            _count(completion.usage, "completion_tokens_details", "reasoning_tokens"),
        )
        return Reply(completion.choices[0].message.content or "", usage)


class _Responses(_Client):
    def answer(self, messages: list[Json]) -> Reply:
        response = self.client.responses.create(model=self.model, input=messages, store=False)
        return Reply(response.output_text, self._usage(response.usage))

    def compact(self, messages: list[Json]) -> Reply:
        response = self.client.responses.compact(model=self.model, input=messages)
        return Reply(usage=self._usage(response.usage), history=plain(response.output))

    @staticmethod
    def _usage(usage: Any) -> Usage:
        return Usage(
            _count(usage, "input_tokens"),
            _count(usage, "input_tokens_details", "cached_tokens"),
            _count(usage, "output_tokens"),
            _count(usage, "output_tokens_details", "reasoning_tokens"),
        )


class _Gemini(_Client):
    def answer(self, messages: list[Json]) -> Reply:
        config = {"automatic_function_calling": {"disable": True}}
        response = self.client.models.generate_content(
            model=self.model, contents=messages, config=config
        )
        thinking = _count(response.usage_metadata, "thoughts_token_count")
        usage = Usage(
            _count(response.usage_metadata, "prompt_token_count"),
            _count(response.usage_metadata, "cached_content_token_count"),
            _count(response.usage_metadata, "candidates_token_count") + thinking,
            thinking,
        )
        return Reply(response.text or "", usage)
