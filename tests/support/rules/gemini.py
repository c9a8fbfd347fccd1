"""History rules of Gemini's generateContent."""

import re

from .media import field

_DATA_FIELDS = ("text", "inlineData", "fileData", "functionCall", "functionResponse")


def violations(body, model):
    contents = body["contents"]
    signs_calls = not re.search(r"gemini-[12]\b", model)
    awaited, previous_role, unsigned = [], None, None
    for index, content in enumerate(contents):
        role, parts = content.get("role") or "user", content.get("parts") or []
        if role not in ("user", "model"):
            yield f"contents[{index}]: Please use a valid role: user, model."
        if not parts:
            yield f"contents[{index}].parts: contents.parts must not be empty."
        for part in parts:
            if not part or sum(field(part, name) is not None for name in _DATA_FIELDS) > 1:
                yield f"contents[{index}].parts: oneof field 'data' must have one initialized field"
            if not signs_calls and field(part, "mediaResolution"):
                yield f"contents[{index}].parts: {model} takes no per-part media resolution"
        calls = [part for part in parts if field(part, "functionCall")]
        responses = [found for part in parts if (found := field(part, "functionResponse"))]
        if (calls and role != "model") or (responses and role != "user"):
            yield f"contents[{index}]: a function call or response has the wrong role"
        if calls and previous_role != "user":
            yield (
                f"contents[{index}]: Please ensure that function call turn comes immediately "
                "after a user turn or after a function response turn."
            )
        if sorted(response["name"] for response in responses) != awaited:
            yield (
                f"contents[{index}]: Please ensure that the number of function response parts is "
                "equal to the number of function call parts of the function call turn."
            )
        if role == "user" and not responses:
            unsigned = None  # only the current turn is checked
        elif calls and not field(calls[0], "thoughtSignature"):
            unsigned = index
        awaited = sorted(field(part, "functionCall")["name"] for part in calls)
        previous_role = role
    if previous_role != "user":
        yield "Please ensure that the request ends with a user turn."
    if signs_calls and unsigned is not None:
        yield f"contents[{unsigned}]: Function call is missing a thought_signature."
