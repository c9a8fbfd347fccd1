"""A tool loop through each real SDK: it resends its whole history, as coding agents do."""

import inspect
import itertools
import os

from tests.support.histories import filler
from tests.support.standin import Reply

FULL_LOOPS = bool(os.environ.get("FULL_LOOPS"))
VENDOR_KEY = "vendor-secret"
PROMPT = "Read every file."
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


def reads_files(rounds):
    """A script for the stand-in: think, call a tool (sometimes two), and in the end say so."""
    numbers = itertools.count(1)

    def script(request):
        n = next(numbers)
        if n > rounds:
            return Reply("All read.", thinking="Done.")
        return Reply(calls=[("read", {"n": n})] * (2 if n % 25 == 0 else 1), thinking=f"File {n}.")

    return script


async def _settled(value):
    return await value if inspect.isawaitable(value) else value


async def _listed(stream):
    stream = await _settled(stream)
    return [item async for item in stream] if hasattr(stream, "__aiter__") else list(stream)


class Loop:
    """One implementation serves sync and async clients: whatever can be awaited, is."""

    prefix: str

    def __init__(self, base_url, *, asynchronous=False, result_chars=500 if FULL_LOOPS else 300):
        self.asynchronous, self.result_chars = asynchronous, result_chars
        self.client = self.connect(base_url)
        self.history = [self.user(PROMPT)]
        self.rounds = 0

    async def run(self, streams=lambda n: False):
        while await self.step(streams(self.rounds)):
            self.rounds += 1
        return self.rounds

    def result(self):
        return filler(self.rounds, self.result_chars)

    def user(self, content):
        return {"role": "user", "content": content}


class AnthropicLoop(Loop):
    prefix, model = "/anthropic", "claude-fable-5-1"

    def connect(self, base_url):
        import anthropic

        kind = anthropic.AsyncAnthropic if self.asynchronous else anthropic.Anthropic
        return kind(base_url=base_url, api_key=VENDOR_KEY, max_retries=0)

    async def step(self, stream):
        request = {
            "model": self.model,
            "max_tokens": 1024,
            "thinking": {"type": "adaptive"},
            "tools": [{"name": "read", "input_schema": SCHEMA}],
            "messages": self.history,
        }
        if not stream:
            message = await _settled(self.client.messages.create(**request))
        elif self.asynchronous:
            async with self.client.messages.stream(**request) as events:
                message = await events.get_final_message()
        else:
            with self.client.messages.stream(**request) as events:
                message = events.get_final_message()
        content = [block.to_dict(exclude_none=True) for block in message.content]
        self.history.append({"role": "assistant", "content": content})
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": self.result()}
            for block in message.content
            if block.type == "tool_use"
        ]
        self.history += [self.user(results)] if results else []
        return results


class _OpenAILoop(Loop):
    prefix, model = "/openai", "gpt-5.5"

    def connect(self, base_url):
        import openai

        kind = openai.AsyncOpenAI if self.asynchronous else openai.OpenAI
        return kind(base_url=f"{base_url}/v1", api_key=VENDOR_KEY, max_retries=0)


class ChatLoop(_OpenAILoop):
    async def step(self, stream):
        tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
        answer = self.client.chat.completions.create(
            model=self.model,
            tools=tools,
            messages=self.history,
            **({"stream": True, "stream_options": {"include_usage": True}} if stream else {}),
        )
        if stream:
            said = [choice.delta for chunk in await _listed(answer) for choice in chunk.choices]
        else:
            said = [(await _settled(answer)).choices[0].message]
        calls = [
            {"id": call.id, "type": call.type, "function": call.function.to_dict()}
            for part in said
            for call in part.tool_calls or []
        ]
        message = {"role": "assistant", "content": said[0].content}
        self.history.append(message | ({"tool_calls": calls} if calls else {}))
        for call in calls:
            self.history.append(
                {"role": "tool", "tool_call_id": call["id"], "content": self.result()}
            )
        return calls


class ResponsesLoop(_OpenAILoop):
    async def step(self, stream):
        tools = [{"type": "function", "name": "read", "parameters": SCHEMA, "strict": False}]
        answer = self.client.responses.create(
            model=self.model, tools=tools, input=self.history, store=False, stream=stream
        )
        response = (await _listed(answer))[-1].response if stream else await _settled(answer)
        assert response.status == "completed", response.error
        self.history += [item.to_dict() for item in response.output]
        calls = [item.call_id for item in response.output if item.type == "function_call"]
        for call_id in calls:
            output = {"call_id": call_id, "output": self.result()}
            self.history.append({"type": "function_call_output", **output})
        return calls


class GeminiLoop(Loop):
    prefix, model = "/gemini", "gemini-3.8-flash"

    def connect(self, base_url):
        from google import genai

        return genai.Client(api_key=VENDOR_KEY, vertexai=False, http_options={"base_url": base_url})

    def user(self, content):
        return {"role": "user", "parts": [{"text": content}] if type(content) is str else content}

    async def step(self, stream):
        models = self.client.aio.models if self.asynchronous else self.client.models
        config = {
            "tools": [{"function_declarations": [{"name": "read"}]}],
            "automatic_function_calling": {"disable": True},
        }
        request = {"model": self.model, "contents": self.history, "config": config}
        if self.rounds % 50 > 1 and not FULL_LOOPS:
            # The SDK takes 0.1 s to convert a long history, which is ten times all the rest.
            config["http_options"] = {"extra_body": {"contents": self.history}}
            request["contents"] = PROMPT
        if stream:
            chunks = await _listed(models.generate_content_stream(**request))
        else:
            chunks = [await _settled(models.generate_content(**request))]
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        said = [part.model_dump(mode="json", by_alias=True, exclude_none=True) for part in parts]
        self.history.append({"role": "model", "parts": said})
        results = [
            {"functionResponse": {"name": "read", "response": {"output": self.result()}}}
            for part in parts
            if part.function_call
        ]
        self.history += [self.user(results)] if results else []
        return results


LOOPS = {
    "anthropic": AnthropicLoop,
    "openai-chat": ChatLoop,
    "openai-responses": ResponsesLoop,
    "gemini": GeminiLoop,
}
