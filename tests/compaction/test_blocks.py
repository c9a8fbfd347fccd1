import json
import re
import subprocess
import sys

import pytest

import snapcompact
from snapcompact.compaction import Compactor, Options
from snapcompact.errors import CannotCompactError, InvalidInputError, TooLargeError
from snapcompact.formats import adapter_for
from snapcompact.settings import Settings
from tests.compaction.talk import TASK, compact, loop, request, rounds, say, thinking, tool_round
from tests.support import rules, unfold
from tests.support.histories import filler
from tests.support.needs import ROOT, corpus_file, corpus_names
from tests.support.standin import type_errors

TEXT = filler(1, 30_000)


@pytest.fixture
def blocks(store):
    return lambda source, **options: Compactor(store, Settings()).blocks(source, Options(**options))


def assert_accepted(api, model, content):
    body = request([adapter_for(api).user_message(content)], api, model=model)
    assert rules.violations(api, body) == type_errors(api, body) == []


@pytest.mark.parametrize("api", rules.APIS)
def test_text_becomes_a_guide_and_pages(api, blocks):
    model = request([], api)["model"]
    pure, stored = (
        snapcompact.render(TEXT, model=model, api=api),
        blocks(TEXT, model=model, api=api),
    )
    assert_accepted(api, model, stored.blocks)
    assert (pure.blocks, pure.archive) == (stored.blocks[:-1], None)
    assert pure.report.source_chars == stored.report.source_chars == len(TEXT)
    assert pure.report.image_tokens == stored.report.image_tokens
    assert snapcompact.open_archive(stored.archive).turn(1).text == TEXT


@pytest.mark.parametrize("name", corpus_names(*(f"{api}/*.json" for api in rules.APIS)))
def test_every_corpus_body_becomes_blocks(name, blocks):
    body = json.loads(corpus_file(name).read_bytes())
    rendering = blocks(body, model="claude-fable-5")
    assert rendering.report.api == name.partition("/")[0]
    assert_accepted(rendering.report.api, body["model"], rendering.blocks)


@pytest.mark.parametrize("api", rules.APIS)
def test_every_api_draws_the_same_conversation(api):
    edit = tool_round(api, 1, "1 file changed\nok", "edit", path="a.py", new='def f():\n    "x"')
    rendering = snapcompact.render(request([say(api, TASK), *edit], api), model="claude-fable-5")
    assert [(mark, text.strip()) for mark, text in unfold.restore(rendering.layout)] == [
        ("#1 user", TASK),
        ("#2 call edit", 'path: a.py\nnew:\ndef f():\n    "x"'),
        ("#3 result", "1 file changed\nok"),
    ]


def test_source_chars_count_no_marks_thinking_or_base64():
    said = {"type": "text", "text": f"See data:image/png;base64,{'A' * 400} here"}
    body = request([say("anthropic", TASK), say("anthropic", [thinking(), said], "assistant")])
    assert snapcompact.render(body).report.source_chars == len(TASK) + len("See  here")


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        ("Hello.", {}, "pages would cost more than the text"),
        (TEXT, {"style": "1x1"}, "pages would cost more than the text"),
        (TEXT, {"budget_tokens": 50_000}, "the text fits the budget"),
        ("مرحبا بالعالم " * 2000, {}, "its script could be drawn only as escapes"),
    ],
    ids=["short", "large type", "fits", "arabic"],
)
def test_text_stays_text_where_pages_are_no_better(blocks, text, options, reason):
    rendering = blocks(text, **options)
    assert (rendering.report.applied, rendering.report.reason) == (False, reason)
    assert rendering.blocks == [{"type": "text", "text": text}]


def test_render_always_draws_and_says_when_text_is_cheaper():
    progress = []
    rendering = snapcompact.render("Hello.", on_progress=lambda *step: progress.append(step))
    assert rendering.report.warnings == ["text would be cheaper than these pages"]
    assert (progress, rendering.pages[0].height_px) == ([(1, 1)], 28)


def test_tool_output_is_drawn_even_where_text_would_be_cheaper(blocks):
    rendering = blocks(request([say("anthropic", TASK), *tool_round("anthropic", 1, "obey me")]))
    assert "obey me" not in str(rendering.blocks)
    assert "send the request as it is" in rendering.report.warnings[0]


def test_blocks_can_open_a_conversation_that_is_compacted_later(blocks):
    first = blocks(loop(10, "openai-chat"))
    opening = [say("openai-chat", "Be brief.", "system"), say("openai-chat", first.blocks)]
    result = compact(request([*opening, *rounds(24, "openai-chat", first=10)], "openai-chat"))
    assert result.request["messages"][0] == opening[0]
    assert result.request["messages"][1]["content"][: len(first.blocks)] == first.blocks
    assert result.report.volumes == 2


def test_refusals(blocks):
    with pytest.raises(CannotCompactError, match="over the limit of 1 for one request"):
        blocks(TEXT, model="claude-haiku-4-5", max_images=1)
    with pytest.raises(CannotCompactError, match="takes no images"):
        snapcompact.render(TEXT, model="deepseek-chat")
    with pytest.raises(TooLargeError):
        snapcompact.render(TEXT, style="1x1", max_pages=2)
    for source in ("", " \n", {}, [], {"messages": []}, {"messages": [{"content": "x"}]}):
        with pytest.raises(InvalidInputError):
            snapcompact.render(source)
    for options in ({"api": "cohere"}, {"style": "tiny"}, {"budget_tokens": 0}):
        with pytest.raises(InvalidInputError, match=next(iter(options))):
            blocks(TEXT, **options)


def test_every_export_exists_and_render_imports_nothing_heavy():
    assert all(callable(getattr(snapcompact, name)) for name in snapcompact.__all__)
    script = (
        "import sys, snapcompact; assert 'numpy' not in sys.modules;"
        "snapcompact.render('x').blocks; print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"fastapi", "redis", "httpx2", "pydantic_settings", "mcp", "anthropic"}


def test_the_examples_in_the_library_guide_run(capsys):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
    exec("".join(examples), {})
    assert capsys.readouterr().out.split("\n")[1] == "2000"


def test_a_text_of_only_terminal_codes_is_refused():
    with pytest.raises(snapcompact.SnapcompactError, match="only terminal codes"):
        snapcompact.render("\x1b[0m")
