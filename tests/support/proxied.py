"""The real service in front of the stand-in, and ready-made requests for them."""

from contextlib import contextmanager
from dataclasses import dataclass

import httpx2

from snapcompact.service import create_app
from snapcompact.settings import Settings
from tests.support.histories import filler
from tests.support.loops import LOOPS, PROMPT
from tests.support.servers import serve, wait_until

PATHS = {
    "anthropic": "/anthropic/v1/messages",
    "openai-chat": "/openai/v1/chat/completions",
    "openai-responses": "/openai/v1/responses",
    "gemini": "/gemini/v1beta/models/gemini-3.8-flash:generateContent",
}


@dataclass
class Proxied:
    url: str
    context: object
    http: httpx2.Client

    def call(self, api, body, **options):
        return self.http.post(PATHS[api], json=body, **options)

    def metric(self, name, **labels):
        return self.context.metrics.registry.get_sample_value(f"snapcompact_{name}_total", labels)

    def counted(self, outcome):
        """A call is counted after its last byte, so this waits for the first one."""
        return wait_until(lambda: self.metric("compactions", via="proxy", outcome=outcome))


@contextmanager
def proxied(vendor, **settings):
    app = create_app(Settings(**vendor.upstreams | settings))
    with serve(app) as url, httpx2.Client(base_url=url, trust_env=False, timeout=60) as http:
        yield Proxied(url, app.state.context, http)


def conversation(api, rounds, *, chars=2000, **fields):
    """A prompt and some finished tool rounds. A longer one begins with a shorter one."""
    ask = {"role": "user", "content": PROMPT}
    items = [{"role": "user", "parts": [{"text": PROMPT}]} if api == "gemini" else ask]
    for n in range(rounds):
        items += _round(api, f"call_{n}", filler(n, chars))
    if api == "gemini":
        return {"contents": items, **fields}
    key = "input" if api == "openai-responses" else "messages"
    limit = {"max_tokens": 1024} if api == "anthropic" else {}
    return {"model": LOOPS[api].model, key: items, **limit, **fields}


def _round(api, call_id, result):
    if api == "anthropic":
        call = {"type": "tool_use", "id": call_id, "name": "read", "input": {}}
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]
    if api == "gemini":
        call = {"functionCall": {"name": "read", "args": {}}, "thoughtSignature": "c2ln"}
        answer = {"functionResponse": {"name": "read", "response": {"output": result}}}
        return [{"role": "model", "parts": [call]}, {"role": "user", "parts": [answer]}]
    function = {"name": "read", "arguments": "{}"}
    if api == "openai-chat":
        calls = [{"id": call_id, "type": "function", "function": function}]
        answer = {"role": "tool", "tool_call_id": call_id, "content": result}
        return [{"role": "assistant", "tool_calls": calls}, answer]
    answer = {"type": "function_call_output", "call_id": call_id, "output": result}
    return [{"type": "function_call", "call_id": call_id, **function}, answer]
