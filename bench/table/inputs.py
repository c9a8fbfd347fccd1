"""One input in every form: a text, each API's request and each agent's log."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle

import orjson

from bench.texts import KINDS, RESULT_CHARS, text_of
from tests.compaction import talk
from tests.logs import samples

TINY = "tiny-turns"
SIZES = {"10kB": 10_000, "1.5MB": 1_500_000, "15MB": 15_000_000}
TINY_SIZES = {"2000": 2000, "20000": 20_000}

# Who speaks ("user", "assistant" or "tool", which stands for a call and its result) and the words.
Turns = list[tuple[str, str]]


@dataclass(frozen=True)
class Input:
    kind: str
    size: str

    def encoded(self, form: str) -> bytes:
        """`form` is "text", an API or an agent."""
        if form == "text" and self.kind != TINY:
            return text_of(self.kind, SIZES[self.size]).encode()
        if form in LOGS:
            return samples.jsonl(LOGS[form](self._turns()))
        # Text has no turns, so tiny ones are always drawn from a request.
        return orjson.dumps(_request("anthropic" if form == "text" else form, self._turns()))

    def _turns(self) -> Turns:
        if self.kind == TINY:
            steps = (f"Step {n} is done." for n in range(TINY_SIZES[self.size] + 1))
            return list(zip(cycle(["user", "assistant"]), steps))
        text = text_of(self.kind, SIZES[self.size])
        step = len(text) if self.kind == "one-line" else RESULT_CHARS
        results = [("tool", text[at : at + step]) for at in range(0, len(text), step)]
        return [("user", talk.TASK), *results, ("assistant", "Done."), ("user", "Go on.")]


INPUTS = [Input(kind, size) for kind in KINDS for size in SIZES]
INPUTS += [Input(TINY, size) for size in TINY_SIZES]


def _request(api: str, turns: Turns) -> dict:
    messages = []
    for n, (who, words) in enumerate(turns):
        messages += talk.tool_round(api, n, words) if who == "tool" else [talk.say(api, words, who)]
    return talk.request(messages, api)


def _claude_code(turns: Turns) -> Iterator[dict]:
    for n, message in enumerate(_request("anthropic", turns)["messages"]):
        yield samples.claude(message["role"], f"{n + 1}", f"{n}", message["content"])


def _codex(turns: Turns) -> Iterator[dict]:
    yield {"type": "turn_context", "payload": {"model": talk.MODELS["openai-responses"]}}
    for item in _request("openai-responses", turns)["input"]:
        if "role" in item:
            yield samples.codex_says(item["role"], item["content"])
        else:
            yield samples.codex(item.pop("type"), **item)


def _gemini_cli(turns: Turns) -> Iterator[dict]:
    yield samples.GEMINI_HEADER
    for n, (who, words) in enumerate(turns):
        calls = [samples.gemini_call(f"call_{n}", words)] if who == "tool" else []
        kind, said = "user" if who == "user" else "gemini", "" if calls else words
        yield samples.gemini(kind, f"{n}", said, model=talk.MODELS["gemini"], toolCalls=calls)


def _pi(turns: Turns) -> Iterator[dict]:
    model = {"api": "anthropic-messages", "model": talk.MODELS["anthropic"]}
    for n, (who, words) in enumerate(turns):
        if who == "tool":
            call = {"type": "toolCall", "id": f"call_{n}", "name": "read", "arguments": {}}
            yield samples.pi("assistant", f"{n}c", f"{n - 1}", [call], **model)
            yield samples.pi("toolResult", f"{n}", f"{n}c", words, toolCallId=call["id"])
        else:
            yield samples.pi(who, f"{n}", f"{n - 1}", [samples.text(words)], **model)


LOGS: dict[str, Callable[[Turns], Iterator[dict]]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "gemini-cli": _gemini_cli,
    "pi": _pi,
}
