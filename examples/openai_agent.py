"""An agent loop on OpenAI's Responses API that calls `compact` itself and keeps the result.

OPENAI_API_KEY=... python examples/openai_agent.py "What does this project do?"
"""

import json
import os
import sys

import openai
from files import READ_FILE, read_file

import snapcompact

BUDGET_TOKENS = int(os.environ.get("SNAPCOMPACT_BUDGET_TOKENS") or 200_000)

client = openai.OpenAI()
request = {"model": "gpt-5.5", "store": False, "input": [{"role": "user", "content": sys.argv[1]}]}
# Offered from the first turn: adding a tool later would break the prompt cache.
recall = snapcompact.compact(request).recall_tool
request["tools"] = [recall, {"type": "function", "strict": False, **READ_FILE}]
request["include"] = ["reasoning.encrypted_content"]

while True:
    compaction = snapcompact.compact(request, budget_tokens=BUDGET_TOKENS, recall_tool=True)
    request = compaction.request
    answer = client.responses.create(**request)
    calls = [item for item in answer.output if item.type == "function_call"]
    if not calls:
        break
    request["input"] += answer.output
    for call in calls:
        if call.name == recall["name"] and compaction.archive:
            result = snapcompact.open_archive(compaction.archive).answer(call)
        else:
            text = read_file(json.loads(call.arguments))
            result = {"type": "function_call_output", "call_id": call.call_id, "output": text}
        request["input"].append(result)

print(answer.output_text)
