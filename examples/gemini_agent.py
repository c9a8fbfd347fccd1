"""An agent loop on Gemini that outlives its context window and can quote its own archive.

GEMINI_API_KEY=... python examples/gemini_agent.py "What does this project do?"
"""

import sys

from files import READ_FILE, read_file
from google import genai

import snapcompact

MODEL = "gemini-3.8-flash"

outcomes = []
client = snapcompact.wrap(genai.Client(), on_call=outcomes.append)
contents = [{"role": "user", "parts": [{"text": sys.argv[1]}]}]
# Offered from the first turn: adding a tool later would break the prompt cache.
recall = snapcompact.compact({"contents": contents}, model=MODEL).recall_tool
config = {"tools": [recall, {"function_declarations": [READ_FILE]}]}

while True:
    answer = client.models.generate_content(model=MODEL, contents=contents, config=config)
    if not answer.function_calls:
        break
    results = []
    for call in answer.function_calls:
        if call.name != READ_FILE["name"] and (archive := outcomes[-1].archive):
            results.append(snapcompact.open_archive(archive).answer(call, api="gemini"))
        else:
            response = {"output": read_file(call.args or {})}
            results.append(
                {"function_response": {"id": call.id, "name": call.name, "response": response}}
            )
    contents += [answer.candidates[0].content, {"role": "user", "parts": results}]

print(answer.text)
