"""Claude's binding of thinking to its prefix.

A signature made here records everything before its message, and which thinking block came last
before it. Signatures from anywhere else cannot be checked and pass.
"""

import copy
import hashlib

import orjson

THINKING = ("thinking", "redacted_thinking")
_MARK = "bound"
_STALE = (
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation. "
    'Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
)


def blocks(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


class _Prefix:
    """A running digest, blind to cache markers, thinking and Claude Code's billing line."""

    def __init__(self, body):
        self._digest = hashlib.sha1()
        self.last_thinking = None
        for block in blocks(body.get("system")):
            if not block["text"].startswith("x-anthropic-billing-header:"):
                self.add("system", block)
        for tool in body.get("tools") or []:
            self.add("tools", tool)

    def add(self, role, block):
        if block.get("type") in THINKING:
            self.last_thinking = hashlib.sha1(_signature_of(block).encode()).hexdigest()[:8]
        else:
            encoded = orjson.dumps([role, _unmarked(block)], option=orjson.OPT_SORT_KEYS)
            self._digest.update(encoded)

    def signature(self):
        return f"{_MARK}/{self._digest.hexdigest()[:20]}/{self.last_thinking or ''}"

    def accepts(self, signature):
        # A leading run of thinking blocks may be left out; a gap may not.
        expected = self.signature()
        return signature == expected if self.last_thinking else signature.startswith(expected)


def _unmarked(block):
    plain = {key: value for key, value in block.items() if key != "cache_control"}
    if block.get("type") == "tool_result":
        plain["content"] = [_unmarked(inner) for inner in blocks(block.get("content"))]
    return plain


def _signature_of(block):
    return block.get("signature") or block.get("data") or ""


def _walk(body, prefix):
    """Yields each thinking block while `prefix` stands just before it."""
    for index, message in enumerate(body["messages"]):
        for position, block in enumerate(blocks(message.get("content"))):
            if block.get("type") in THINKING:
                yield f"messages.{index}.content.{position}", block
            prefix.add(message["role"], block)


def thinking_signature(body):
    """The signature of a thinking block that opens the answer to `body`."""
    prefix = _Prefix(body)
    for _ in _walk(body, prefix):
        pass
    return prefix.signature()


def bind_thinking(body):
    """A copy of `body` whose thinking is signed as if the history had grown exactly as it is."""
    body = copy.deepcopy(body)
    prefix = _Prefix(body)
    for _, block in _walk(body, prefix):
        block["signature" if block["type"] == "thinking" else "data"] = prefix.signature()
    return body


def stale_thinking(body):
    try:
        prefix = _Prefix(body)
        for place, block in _walk(body, prefix):
            signature = _signature_of(block)
            if signature.startswith(f"{_MARK}/") and not prefix.accepts(signature):
                yield f"{place}: {_STALE}"
                return
    except orjson.JSONEncodeError:
        return  # a lone surrogate, which the byte rules report
