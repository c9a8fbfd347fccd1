"""An agent loop on Claude that outlives its context window and can quote its own archive.

ANTHROPIC_API_KEY=... python examples/anthropic_agent.py "What does this project do?"
"""

import sys

import anthropic
from files import READ_FILE, read_file

import snapcompact

MODEL = "claude-fable-5"

outcomes = []
client = snapcompact.wrap(anthropic.Anthropic(), on_call=outcomes.append)
messages = [{"role": "user", "content": sys.argv[1]}]
# Offered from the first turn: adding a tool later would break the prompt cache.
recall = snapcompact.compact({"model": MODEL, "messages": messages}, api="anthropic").recall_tool
name, description, schema = READ_FILE.values()
tools = [recall, {"name": name, "description": description, "input_schema": schema}]

while True:
    answer = client.messages.create(model=MODEL, max_tokens=8192, tools=tools, messages=messages)
    calls = [block for block in answer.content if block.type == "tool_use"]
    if not calls:
        break
    results = []
    for call in calls:
        if call.name == recall["name"] and (archive := outcomes[-1].archive):
            results.append(snapcompact.open_archive(archive).answer(call))
        else:
            text = read_file(call.input)
            results.append({"type": "tool_result", "tool_use_id": call.id, "content": text})
    messages += [
        {"role": "assistant", "content": answer.content},
        {"role": "user", "content": results},
    ]

print(*(block.text for block in answer.content if block.type == "text"))
