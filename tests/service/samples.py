"""Inputs and a running service for the tests of this folder."""

from contextlib import contextmanager

import httpx2

from snapcompact.service import create_app
from snapcompact.settings import Settings
from tests.support.histories import filler, png_base64
from tests.support.servers import serve

JSON = {"Content-Type": "application/json"}
HASH = "9f2c41d07be8a35c6e1f0b94d27a8c53e6b1f7a0"
TEXT = f"first line\n{filler(1, 9000)}\ncommit {HASH} is the culprit\nlast line"
IMAGE = {"type": "base64", "media_type": "image/png", "data": png_base64()}


def conversation(*, rounds=8, result=TEXT, attachment=IMAGE):
    """Turn 1 has an attachment, and turn 3 is `result`."""
    prompt = [{"type": "text", "text": "Find the bug."}, {"type": "image", "source": attachment}]
    messages = [{"role": "user", "content": prompt}]
    for n in range(rounds):
        call = {"type": "tool_use", "id": f"toolu_{n}", "name": "read", "input": {"n": n}}
        text = filler(100 + n, 9000) if n else result
        answer = {"type": "tool_result", "tool_use_id": call["id"], "content": text}
        messages += [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [answer]},
        ]
    return {"model": "claude-fable-5", "max_tokens": 1024, "messages": messages}


@contextmanager
def service(**settings):
    """Yields an HTTP client of a real server, with `.url` and the server's `.context`."""
    app = create_app(Settings(**settings))
    with serve(app) as url, httpx2.Client(base_url=url, timeout=60, trust_env=False) as http:
        http.url, http.context = url, app.state.context
        yield http


def compact(http, request=None, **options):
    body = {"request": request or conversation(), "keep_recent_tokens": 100}
    response = http.post("/compact", json=body, **options)
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response, status):
    assert response.status_code == status, response.text[:300]
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert "\n" not in problem["detail"]
    return problem
