import pytest

from bench.table.features import FEATURES
from bench.table.inputs import Input
from bench.table.report import Cell, markdown
from bench.texts import text_of
from snapcompact.formats import adapter_for, detect_api, dumps
from snapcompact.formats.files import read_input


@pytest.mark.parametrize("form", sorted({feature.form for feature in FEATURES} - {"text"}))
def test_every_form_of_an_input_holds_all_of_it(form):
    body = read_input(Input("hashes", "10kB").encoded(form))
    history = adapter_for(detect_api(body)).history(body)
    hashes = text_of("hashes", 10_000).split()
    assert len(history) == 11
    assert hashes[0].encode() in dumps(history[2])
    assert hashes[-1].encode() in dumps(history[8])


def test_ratios_past_their_aim_are_bold():
    def cell(kind, size, chars, cold_ms, peak_mb):
        return Cell("render", "cli", kind, size, chars, cold_ms, 1, peak_mb)

    cells = [
        cell("plain", "1.5MB", 100, 10, 1),
        cell("plain", "15MB", 1000, 100, 40),
        cell("cjk", "1.5MB", 30, 10, 10),
        cell("cjk", "15MB", 300, 180, 20),
        cell("tiny-turns", "20000", 50, 20, 1),
        Cell("render", "cli", "ansi", "15MB", 1000, refusal="too large"),
    ]
    head, _, row = (line.strip("| ").split(" | ") for line in markdown(cells).splitlines())
    shown = dict(zip(head, row, strict=True))
    expected = {"Time ×10": "**18.0**", "Memory ×10": "8.0", "cjk": "**6.0**", "ansi": "refused"}
    assert shown.items() >= (expected | {"tiny-turns": "4.0", "15MB": "100 / 1"}).items()
