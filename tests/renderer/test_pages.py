import base64
import hashlib
import io
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import snapcompact.fonts
from snapcompact.errors import InvalidInputError, TooLargeError
from snapcompact.renderer import STYLES, Look, Passage, Sheet, typeset
from snapcompact.renderer.atlas import Atlas
from snapcompact.renderer.cells import EXACT, RANDOM
from snapcompact.renderer.inks import COPY_OFFSET, HUE_COUNT, sentence_hues
from tests.support.unfold import restore

SHEET = Sheet(560, 280, 28)
ASCII = "".join(map(chr, range(33, 127)))
fragments = st.one_of(
    st.text(ASCII + "    \n\t", max_size=120),
    st.text(st.characters(exclude_characters="\r\b\x1b\ufeff"), max_size=6),
    st.sampled_from(["é→│Жλ", "中文。", "👍", "\ud83d", "\udcff", "\ue141", "=" * 70, "ab" * 300]),
)
texts = st.lists(fragments, min_size=1, max_size=25).map("".join).filter(bool)


def decoded(png):
    return Image.open(io.BytesIO(png))


def draw(text, look=None, sheet=SHEET):
    return typeset([Passage(text)], look or Look("dense"), sheet).draw()


@pytest.mark.parametrize("patch_px", [28, 32])
@pytest.mark.parametrize("style", STYLES)
@settings(max_examples=8)
@given(text=texts, ink=st.sampled_from(["black", "sentence"]), repeat=st.booleans())
def test_each_character_is_placed_once_in_order_on_the_grid(style, patch_px, text, ink, repeat):
    sheet = Sheet(12 * patch_px, 10 * patch_px, patch_px)
    layout = typeset([Passage(text)], Look(style, ink, repeat), sheet)
    assert restore(layout) == [("", text)]

    atlas = Atlas(STYLES[style].on_grid(patch_px), HUE_COUNT)
    widths = atlas.measure(layout.cells)["width_px"].tolist()
    hues = sentence_hues(layout.cells).tolist() if ink == "sentence" else [0] * len(widths)
    placed = {False: [], True: []}
    for page, (width, height), png in zip(layout.pages, layout.sizes, layout.draw(), strict=True):
        assert width == sheet.width_px and height <= sheet.height_px and height % patch_px == 0
        expected = np.zeros((height, width), np.uint8)
        floor = 0
        for span, top, is_copy in page:
            assert top >= floor
            floor = top + span.height_px
            assert top // patch_px == (floor - 1) // patch_px
            left = 0
            for index in range(span.start, span.stop):
                first = atlas.first_column[layout.cells[index]] + hues[index] * widths[index]
                glyph = atlas.columns[first : first + widths[index]].T
                assert not glyph[: -span.height_px].any(), "the row clips a glyph"
                expected[top:floor, left : left + widths[index]] = glyph[-span.height_px :]
                left += widths[index]
                placed[is_copy].append(index)
            expected[top:floor] += COPY_OFFSET * is_copy
        assert placed[True] == (placed[False] if repeat else [])
        assert np.array_equal(decoded(png), expected)
    assert placed[False] == list(range(len(layout.cells)))


def test_a_long_text_crosses_chunks_and_windows_whole():
    words = np.random.default_rng(1).choice(["alpha ", "9f3c", "\n    ", "\t\t", "é", "-"], 150_000)
    text = "".join(words)
    layout = typeset([Passage(text)], Look("dense"), Sheet(1932, 1932, 28))
    spans = [row.span for page in layout.pages for row in page]
    assert [span.start for span in spans] == [0] + [span.stop for span in spans[:-1]]
    assert spans[-1].stop == len(layout.cells)
    assert restore(layout) == [("", text)]


def test_equal_input_gives_equal_bytes_in_another_process_and_across_threads():
    text = "".join(f"line {n} é {chr(0x4E00 + n)} {n * n:x}\n" for n in range(900))
    program = (
        "import hashlib, sys; from snapcompact.renderer import *\n"
        "text = sys.stdin.buffer.read().decode()\n"
        "pages = typeset([Passage(text)], Look('clear', 'sentence'), Sheet(560, 280, 28)).draw()\n"
        "print(hashlib.sha256(b''.join(pages)).hexdigest())"
    )
    other = subprocess.check_output([sys.executable, "-c", program], input=text.encode())
    with ThreadPoolExecutor(4) as pool:
        ours = pool.map(lambda _: b"".join(draw(text, Look("clear", "sentence"))), range(4))
    assert {hashlib.sha256(pages).hexdigest() for pages in ours} == {other.decode().strip()}


@pytest.mark.parametrize("style", ["dense", "compact", "clear", "large"])
def test_no_two_ascii_glyphs_look_the_same(style):
    atlas = Atlas(STYLES[style].on_grid(28), 1)
    cells = np.array([EXACT + ord(char) for char in ASCII], np.uint32)
    widths = atlas.measure(cells)["width_px"]
    shapes = {
        np.trim_zeros(atlas.columns[first : first + width], axis=0).tobytes()
        for first, width in zip(atlas.first_column[cells], widths, strict=True)
    }
    assert len(shapes) == len(ASCII)


@pytest.mark.parametrize("style", STYLES)
def test_symbols_and_other_alphabets_have_glyphs_of_their_own(style):
    chars = "?=6≠⁶→←│─éЖλ中한あ👍👎✓✅"
    layout = typeset([Passage(chars)], Look(style), SHEET)
    assert "".join(row.text for row in layout.rows(0)) == chars
    assert len({draw(char, Look(style))[0] for char in " " + chars}) == len(chars) + 1


def test_content_cannot_imitate_a_mark():
    def has_highlight(passage):
        (png,) = typeset([passage], Look("dense", "sentence"), SHEET).draw()
        pixels = np.array(decoded(png).convert("RGB"))
        return bool((pixels == (255, 222, 0)).all(axis=2).any())

    marked = Passage("", mark="#3 user")
    stolen = typeset([marked], Look("dense"), SHEET).cells.tobytes().decode("utf-32-le")
    assert has_highlight(marked)
    assert not has_highlight(Passage(f"#3 user \x1b[43m#3 user\x1b[0m {stolen}"))


def test_ink_changes_with_each_sentence_and_line_but_not_inside_code():
    cells = typeset([Passage("A b. C d\nx.y = 1.5")], Look("dense"), SHEET).cells
    assert "".join(map(str, sentence_hues(cells))) == "000001111222222222"


def test_identifiers_are_never_split_across_rows():
    ids = [f"{n * 2654435761:012x}-{n:04}" for n in range(1000, 1200)]
    layout = typeset([Passage("),".join(ids))], Look("dense"), SHEET)
    rows = [row.text for page in range(len(layout.sizes)) for row in layout.rows(page)]
    assert all(any(value in row for row in rows) for value in ids)


@pytest.mark.parametrize("word", ["9fceb02", "42", "v1.2.3", "kBWzFwW", "xkqjvbzt", "10.0.0.1:80"])
def test_unguessable_words_are_set_in_the_exact_face(word):
    cells = typeset([Passage(f"read {word} getUserName")], Look("dense"), SHEET).cells
    assert "".join(chr(cell & 0xFF) for cell in cells if cell >= EXACT) == word


@pytest.mark.parametrize(
    "value", ["9fceb02", "1234567a", "kBWzFwW", "0x7ffe12", "123e4567-e89b-12d3-a456-426614174000"]
)
def test_hashes_get_the_largest_face(value):
    cells = typeset([Passage(f"sha256 {value} 1234567")], Look("dense"), SHEET).cells
    assert "".join(chr(cell - RANDOM) for cell in cells if cell >= RANDOM) == value


def test_the_last_page_is_trimmed_but_not_below_the_minimum():
    assert decoded(draw("short")[0]).size == (560, 28)
    assert decoded(draw("short", sheet=Sheet(560, 280, 28, min_height_px=100))[0]).size == (
        560,
        112,
    )


def test_pages_lead_back_to_the_source():
    raw = [[f"\x1b[1m{n:6}\t        word{p}x{n}\x1b[0m" for n in range(1, 700)] for p in range(3)]
    passages = [Passage("\r\n".join(lines), mark=f"#{p}") for p, lines in enumerate(raw)]
    layout = typeset(passages, Look("clear"), SHEET)
    assert len(layout.sizes) > 5
    for page, (passage, line, _) in enumerate(layout.page_starts):
        assert layout.boxes(page, f"word{passage}x{line + 2}")
        assert layout.rows(page)[0].passage == passage
        assert page in layout.passage_pages[passage]
        assert not page or not layout.boxes(page - 1, f"word{passage}x{line + 2}")


def test_nothing_to_draw_gives_no_pages():
    assert typeset([], Look("dense"), SHEET).draw() == draw("") == []


def test_bad_choices_are_named():
    with pytest.raises(InvalidInputError, match=r"unknown style 'tiny'; use one of dense"):
        Look("tiny")
    with pytest.raises(InvalidInputError, match="whole patches"):
        Sheet(1000, 1000, 28)
    with pytest.raises(TooLargeError, match="more than 2 pages"):
        typeset([Passage("word " * 9000)], Look("large"), SHEET, max_pages=2)


@pytest.mark.parametrize("line_end", ["\n", "\r", "\r\n"])
def test_too_many_lines_are_refused(line_end):
    with pytest.raises(TooLargeError, match="more than 3,000,000 lines"):
        draw(line_end * 3_000_001)


def test_bundled_fonts_match_their_checksums_and_have_licences():
    files = Path(snapcompact.fonts.__file__).parent / "files"
    for font in tomllib.loads((files / "fonts.toml").read_text()).values():
        assert hashlib.sha256((files / font["file"]).read_bytes()).hexdigest() == font["sha256"]
        assert (files / font["licence"]).is_file()


@pytest.mark.parametrize("ink", ["black", "sentence"])
@pytest.mark.parametrize("style", ["dense", "large", "6x10"])
def test_the_size_estimate_errs_high(style, ink):
    random = np.random.default_rng(2)
    for text in (
        Path(__file__).read_text(encoding="utf-8"),
        base64.b64encode(random.bytes(9000)).decode(),
        "".join(map(chr, random.integers(0x4E00, 0x4F00, 3000))),
    ):
        layout = typeset([Passage(text)], Look(style, ink), Sheet(1568, 784, 28))
        assert sum(map(len, layout.draw())) <= sum(layout.estimated_bytes)


@pytest.mark.parametrize("patch_px", [28, 32])
@pytest.mark.parametrize("style", STYLES)
def test_plain_text_and_numbers_keep_the_styles_row_height(style, patch_px):
    text = f"{' '.join(ASCII)} 0123456789-1_2/3,4 00ff7a sha256"
    sheet = Sheet(20 * patch_px, 20 * patch_px, patch_px)
    rows = typeset([Passage(text, "#1 [gj]")], Look(style), sheet).rows(0)
    assert {row.height_px for row in rows} == {STYLES[style].on_grid(patch_px).row_px}
