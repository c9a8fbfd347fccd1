import base64
import hashlib
import inspect
import json
import lzma
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiktoken_ext import openai_public

from snapcompact.models import profile_for, tokens
from tests.support.needs import corpus_file, corpus_names

GPT, CLAUDE = profile_for("gpt-5.5"), profile_for("claude-fable-5")
NOISE = random.Random(0).randbytes(6000)
TEXTS = {
    "hex": NOISE.hex(),
    "base64": base64.b64encode(NOISE).decode(),
    "json": json.dumps([{"id": byte, "ok": True, "tags": ["a", "b"]} for byte in NOISE[:300]]),
    "chinese": "服务器没有响应，请检查连接设置，然后再试一次。" * 200,
    "korean": "서버가 응답하지 않습니다. 연결 설정을 확인한 후 다시 시도하십시오. " * 100,
    "prose": "The server did not answer, so check the connection settings and try again. " * 100,
}
# From ctok 1.3.0, `token_count(text, "4.8")`: an unofficial rebuild of Claude's counts.
CLAUDE_COUNTS = {
    "hex": 7774,
    "base64": 7583,
    "json": 8107,
    "chinese": 4606,
    "korean": 3906,
    "prose": 1807,
}


def o200k(text):
    return len(tokens.encoding(tokens.FULL_VOCABULARY, 3).encode_ordinary(text))


def test_the_vocabulary_and_pattern_are_tiktokens_own(monkeypatch):
    vocabulary = lzma.decompress(tokens.VOCABULARY_FILE.read_bytes())
    assert hashlib.sha256(vocabulary).hexdigest() in inspect.getsource(openai_public.o200k_base)
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})
    ours = tokens.encoding(tokens.FULL_VOCABULARY, 3)
    assert ours._pat_str == openai_public.o200k_base()["pat_str"]
    assert ours.n_vocab == vocabulary.count(b"\n")


@pytest.mark.parametrize("kind", TEXTS)
def test_estimates_err_high_within_bounds(kind):
    assert 1 <= GPT.text_tokens(TEXTS[kind]) / o200k(TEXTS[kind]) < 1.25
    assert 1 <= CLAUDE.text_tokens(TEXTS[kind]) / CLAUDE_COUNTS[kind] < 1.8


@pytest.mark.parametrize("name", corpus_names("*/derived-*.json", "logs/kafka*", "logs/zh*"))
def test_sampling_errs_high_on_real_files(name):
    text = corpus_file(name).read_text("utf-8")[:200_000]
    assert 1 <= GPT.text_tokens(text) / o200k(text) < 1.25


def test_hex_at_the_end_of_prose_is_not_missed():
    text = TEXTS["prose"] * 10 + TEXTS["hex"]
    assert GPT.text_tokens(text) >= o200k(text)


@pytest.mark.parametrize("unit", ["a", " ", "\n", "7", "\ud83d", "<|endoftext|>", "\0"])
def test_unbroken_runs_and_awkward_strings_are_counted(unit):
    assert CLAUDE.text_tokens(unit) > 0
    assert CLAUDE.text_tokens(unit * 1_000_000) > 10_000


@given(st.text(st.characters(), max_size=8), st.integers(0, 300))
def test_only_empty_text_is_free(unit, count):
    assert bool(CLAUDE.text_tokens(unit * count)) == bool(unit * count)
