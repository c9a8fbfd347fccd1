import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapcompact.renderer import Look, Passage, Sheet, escaped_share, typeset
from snapcompact.renderer.cells import to_text
from snapcompact.renderer.terminal import clean


def shown(text):
    return to_text(typeset([Passage(text)], Look("dense"), Sheet(560, 280, 28)).cells)


@pytest.mark.parametrize(
    ("raw", "visible"),
    [
        ("\x1b[1;31merror\x1b[0m: x", "error: x"),
        ("\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("\x1b_bk;t=1\x07go\x1b[?25l\x1b(B", "go"),
        ("10%\r50%\r100%", "100%"),
        ("get 10%\rget done\nnext", "get done\nnext"),
        ("⠋ wait 1s\r⠙ wait 2s\r\nok", "⠙ wait 2s\nok"),
        ("building a\r\x1b[Kbuilding b\n", "building b\n"),
        ("a 0\nb 0\n\x1b[2Aa 1\nb 1\nend", "a 1\nb 1\nend"),
        ("spin |\b/\b-\b\\\n", "spin \\\n"),
        ("\ufeffone\r\ntwo\r\r\n", "one\ntwo\n"),
        ("INFO 1\rINFO 2\rINFO 3", "INFO 1\nINFO 2\nINFO 3"),
        ("fatal: disk full\rretrying\n", "fatal: disk full\nretrying\n"),
        ("ann,50%\rbob,20%\r", "ann,50%\nbob,20%\n"),
        ("FAILED: coverage 41%\rsee report\n", "FAILED: coverage 41%\nsee report\n"),
        ("[=>  ] 40%\rDone\n", "Done\n"),
        ("a\x1b[5Cb", "a b"),
    ],
)
def test_terminal_output_keeps_what_a_reader_needs(raw, visible):
    assert clean(raw)[0] == visible


@pytest.mark.parametrize(
    ("raw", "drawn"),
    [
        (b"a\xffb".decode(errors="surrogateescape"), r"a\xffb"),
        ("\ud83d!", r"\ud83d!"),
        ("a\x00\u200b\u00a0", r"a\x00\u200b\u00a0"),
        ("कि", r"\u0915\u093f"),
        ("\x1b]0;cut short", r"\x1b]0;cut short"),
        ("\U000f0000", r"\U000f0000"),
    ],
)
def test_what_cannot_be_drawn_is_spelled_out(raw, drawn):
    assert shown(raw) == drawn


def test_scripts_that_need_shaping_are_recognised():
    assert escaped_share("مرحبا") == escaped_share("สวัสดี") == 1
    assert escaped_share("plain, 中文, Ελλάδα") == escaped_share("") == 0


NOISE = [*"\x1b\r\n\b\x07[]_;1%xAGK\\ ", "\x1b[", "\x1b[2A", "\x1b[9B", "\x1b[2K", "\x1b[999D"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(NOISE), max_size=40).map("".join))
def test_noise_never_crashes_and_spares_earlier_text_out_of_reach(noise):
    raw = "kept" + "\n" * 500 + noise
    text, origins = clean(raw)
    assert text.startswith("kept\n") and "\r" not in text and "\b" not in text
    assert origins is None or (
        len(origins) == text.count("\n") + 1 and max(origins) <= raw.count("\n")
    )
    assert shown(raw).startswith("kept¶")
