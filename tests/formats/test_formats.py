import base64
import io
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from snapcompact.errors import InvalidInputError
from snapcompact.formats import detect_api, dumps, loads
from snapcompact.formats.flatten import flatten, unwrap
from snapcompact.formats.media import image_size

VALUES = st.recursive(
    st.none() | st.integers() | st.text() | st.sampled_from(["\ud83d", 2**70, -(2**63) - 1, 0.1]),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


@given(VALUES)
def test_json_round_trips_exactly(value):
    assert repr(loads(json.dumps(value))) == repr(loads(dumps(value))) == repr(value)
    dumps(value).decode()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"a": 1', "line 1, column 8"),
        (b'["\xff"]', "not UTF-8"),
        (b"[NaN]", "out of range"),
        (b"[" * 201 + b"]" * 201, "nested"),
        (b"[" * 201 + b'"\\ud83d"' + b"]" * 201, "nested"),
        (b"[" * 100_000, "nested"),
    ],
    ids=range(6),
)
def test_bad_json_names_its_cause(data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        loads(data)


def test_written_json_holds_no_spare_memory():
    tracemalloc.start()
    kept = [dumps({"turn": n}) for n in range(1000)]
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held_bytes < 200 * len(kept)


def test_json_with_a_bom_or_in_utf_16():
    assert loads('["é"]'.encode("utf-8-sig")) == loads('["é"]'.encode("utf-16")) == ["é"]


def test_arguments_are_spelled_with_real_line_breaks():
    edits = {"path": "a.py", "edits": [{"old": "x\ny", "count": 2}], "flags": [1, None]}
    assert flatten(edits) == "path: a.py\nedits[0].old:\nx\ny\nedits[0].count: 2\nflags: [1,null]"
    assert unwrap('{"version": 1.10, "big": [1e400]}') == "version: 1.10\nbig: [1e400]"


@pytest.mark.parametrize("text", ['{"a": 1, "a": 2}', '{"cut": "sho', "[1]", '{"a": "\\ud83d"}'])
def test_text_that_would_not_survive_unwrapping_stays(text):
    assert unwrap(text) == text


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_images_are_measured_without_decoding(kind, monkeypatch):
    file = io.BytesIO()
    Image.effect_noise((300, 200), 60).save(file, kind, comment=b"x" * 9000)
    monkeypatch.setattr(Image.Image, "load", None)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        assert image_size(encode(file.getvalue()).decode()) == (300, 200)
    assert image_size("not an image") is None


@pytest.mark.filterwarnings("error")
def test_a_vast_image_is_measured_quietly():
    file = io.BytesIO()
    Image.new("1", (14_000, 14_000)).save(file, "PNG", compress_level=1)
    assert image_size(base64.b64encode(file.getvalue()).decode()) == (14_000, 14_000)


def test_plain_messages_follow_the_model_and_other_shapes_do_not():
    talk = [{"role": "user", "content": "Hi."}]
    assert detect_api({"model": "claude-fable-5", "messages": talk}) == "anthropic"
    assert detect_api({"model": "gpt-5.5", "messages": talk}) == "openai-chat"
    assert detect_api({"model": "anthropic/claude-fable-5", "messages": talk}) == "openai-chat"
    assert detect_api({"model": "claude-fable-5", "messages": talk, "seed": 1}) == "openai-chat"
    system_first = [{"role": "system", "content": "Be brief."}, *talk]
    assert detect_api({"model": "claude-fable-5", "messages": system_first}) == "openai-chat"
    assert detect_api({"model": "gpt-5.5", "system": "Be brief.", "messages": talk}) == "anthropic"
