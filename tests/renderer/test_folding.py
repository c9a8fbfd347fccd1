import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapcompact.renderer import Look, Passage, Sheet, typeset
from snapcompact.renderer.cells import to_text
from snapcompact.renderer.terminal import clean
from tests.support.needs import corpus_file, corpus_names
from tests.support.unfold import restore

SHEET = Sheet(1568, 784, 28)
FILE = [
    f"{' ' * (n % 3 * 4)}step_{n} = compute(first_argument, second_argument)" for n in range(40)
]
ODD_LINES = ["", "}", " x", "\t\ty", "-" * 90, "12:30:01 up", "7\t8", "[3 more alike]", "a  b \t"]
GUTTERS = ["", "{:6}\t", "{:6}→", "{}:", "{}-", "src/app.py:{}:", "src/other.py:{}:"]


@st.composite
def listings(draw):
    start = draw(st.integers(0, 30))
    lines = draw(
        st.one_of(
            st.integers(1, 30).map(lambda length: FILE[start : start + length]),
            st.lists(st.sampled_from(ODD_LINES), max_size=8),
            st.integers(1, 12).map(lambda times: FILE[start : start + 1 + start % 2] * times),
        )
    )
    gutter, first = draw(st.sampled_from(GUTTERS)), draw(st.sampled_from([1, start + 1, 95]))
    return [gutter.format(number) + line for number, line in enumerate(lines, first)]


passages = st.lists(listings(), max_size=4).map(lambda parts: "\n".join(sum(parts, [])))  # noqa: RUF017


def lay_out(*texts, fold=True):
    marked = [Passage(text, f"#{n} result", f"#{n}") for n, text in enumerate(texts, 1)]
    return typeset(marked, Look("dense", fold=fold), SHEET)


def shown(*texts, fold=True):
    return to_text(lay_out(*texts, fold=fold).cells)


@settings(max_examples=300)
@given(st.lists(passages.map(lambda text: text or "ok"), min_size=1, max_size=5), st.booleans())
def test_every_fold_can_be_undone(texts, fold):
    assert [text for _, text in restore(lay_out(*texts, fold=fold))] == texts


@pytest.mark.parametrize("name", corpus_names("logs/*"))
def test_real_logs_come_back_from_their_cells(name):
    text = corpus_file(name).read_bytes().decode(errors="surrogateescape")
    assert restore(lay_out(text)) == [("#1 result", clean(text)[0])]


def test_a_file_read_twice_is_drawn_once_whatever_its_line_numbers():
    numbered = "\n".join(f"{n:6}\t{line}" for n, line in enumerate(FILE, 101))
    page = shown("\n".join(FILE), numbered)
    assert page.count("step_20 ") == 1
    assert "[39 lines: §1 #1]" in page and "[§1]" in page and "[to 140]" in page
    assert shown("\n".join(FILE), numbered, fold=False).count("step_20 ") == 2


def test_repeated_log_lines_and_rules_are_counted():
    page = shown("connection refused, retrying\n" * 50 + "=" * 80)
    assert page == "#1 resultconnection refused, retrying¶[49 more alike]¶===×80"


def test_indentation_tabs_and_blank_lines_are_visible():
    assert shown("a:\n        b\n\n\tc\n d   e\t\tf") == "#1 resulta:¶8b¶¶»c¶1d·3e»2f"
