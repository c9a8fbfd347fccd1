from tests.logs.samples import result, text, use
from tests.support.histories import filler

MODEL = "claude-fable-5"


def tool_loop(rounds, *, chars=4000, first_output=""):
    """One prompt, then `rounds` calls with their results."""
    messages = [{"role": "user", "content": [text("Fix the build.")]}]
    for index in range(rounds):
        output = first_output * (index == 0) + filler(index, chars)
        messages.append({"role": "assistant", "content": [use(f"call_{index}")]})
        messages.append({"role": "user", "content": [result(f"call_{index}", output)]})
    return {"model": MODEL, "max_tokens": 1000, "system": "Be brief.", "messages": messages}
