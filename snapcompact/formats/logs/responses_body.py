"""Builds a Responses body that obeys OpenAI's history rules, whatever state a log is in."""

from snapcompact.formats.codec import Json
from snapcompact.formats.logs.common import NO_RESULT, UNKNOWN_TOOL, string

_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")


def responses_body(model: str, items: list[Json], *, instructions: str = "") -> Json:
    """Gives each call one output and each output a call, and declares the tools by name."""
    paired: list[Json] = []
    open_calls: dict[str, Json] = {}
    call_ids: set[str] = set()
    tools: dict[str, Json] = {}

    def open_call(item: Json) -> None:
        logged_id = string(item.get("call_id"))
        if logged_id in open_calls:
            close_call(logged_id, {})
        call_id = logged_id or "call"
        while call_id in call_ids:
            call_id += f"_{len(call_ids)}"
        call_ids.add(call_id)
        call = item | {"call_id": call_id}
        if item["type"] != "local_shell_call":
            name = call["name"] = string(item.get("name")) or UNKNOWN_TOOL
            if item["type"] == "function_call":
                call["arguments"] = string(item.get("arguments")) or "{}"
                tools[name] = {"type": "function", "name": name, "parameters": {"type": "object"}}
            else:
                call["input"] = string(item.get("input"))
                tools[name] = {"type": "custom", "name": name}
        open_calls[logged_id] = call
        paired.append(call)

    def close_call(logged_id: str, item: Json) -> None:
        call = open_calls.pop(logged_id)
        kind = _OUTPUTS[call["type"] == "custom_tool_call"]
        output = item.get("output")
        output = output if isinstance(output, str | list) else NO_RESULT
        paired.append({"type": kind, "call_id": call["call_id"], "output": output})

    def close_all() -> None:
        for logged_id in list(open_calls):
            close_call(logged_id, {})

    for item in items:
        if item["type"] in _CALLS:
            open_call(item)
        elif item["type"] in _OUTPUTS:
            logged_id = string(item.get("call_id"))
            if logged_id not in open_calls:
                open_call({"type": item["type"].removesuffix("_output"), "call_id": logged_id})
            close_call(logged_id, item)
        else:
            if item.get("role") == "user":
                close_all()
            paired.append(item)
    close_all()

    fields = {"model": model, "instructions": instructions, "tools": list(tools.values())}
    return {key: value for key, value in fields.items() if value} | {"input": paired}
