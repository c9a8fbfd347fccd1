import re
from collections import Counter

import pytest

from snapcompact.calibration import filler
from snapcompact.calibration.plants import ABSENT
from snapcompact.calibration.trials import Setup, sheet_for
from snapcompact.calibration.words import LABELS, NOUNS, VERBS
from snapcompact.errors import InvalidInputError
from snapcompact.formats.files import read_input
from snapcompact.models import profile_for
from snapcompact.renderer import STYLES, Look
from tests.support.needs import corpus_file

PROFILE = profile_for(None)
SHEET = sheet_for(PROFILE, "1568x784")


def label_of(trial, name):
    question = re.search(rf"^{name}: (.*)", trial.prompt.closing, re.MULTILINE)[1]
    (label,) = set(re.findall(r"\w+", question)) & set(LABELS)
    return label


def read_off_the_page(shown, kind, label):
    """Answers from the drawn rows alone, so that it checks the key against the page."""
    if kind == "speaker":
        before = shown[: shown.index(label)]
        return re.findall(r"#\d+ (user|assistant|result)", re.sub(r"#\d+ user¶", "", before))[-1]
    if kind == "line number":
        return re.search(rf"¶\d(\d+)»{label}\(", shown)[1]
    if kind == "indentation":
        return re.search(rf"¶(\d+) ?return {label}", shown)[1]
    if kind == "operator":
        return re.search(rf"{label} (\S+)", shown)[1]
    return re.findall(rf"{label}=([\w./,-]+)", shown)[-1]


def check_against_the_page(trial):
    assert len(trial.prompt.pages) == 1
    shown = "".join(row.text for row in trial.layout.rows(0))
    for name, (kind, expected) in trial.key.answers.items():
        label = label_of(trial, name)
        assert shown.lower().count(label) == {ABSENT: 0, "latest": 2}.get(kind, 1)
        if kind != ABSENT and not (kind == "line number" and trial.key.look.fold):
            assert read_off_the_page(shown, kind, label) == expected


@pytest.mark.parametrize("style", STYLES)
def test_the_key_says_what_a_full_page_shows(style):
    (trial,) = Setup(PROFILE, SHEET).trials(
        [Look(style, fold=False)], pages=1, values=13, mix="all"
    )
    check_against_the_page(trial)
    assert trial.key.size_px[1] >= 784 - 28


@pytest.mark.parametrize(
    "name", ["logs/ci-docker-compose-pull.log", "logs/zh-tang-poems.txt", "codex/zh-short.jsonl"]
)
def test_own_files_as_filler(name):
    setup = Setup(
        PROFILE, SHEET, own_text=filler.from_source(read_input(corpus_file(name).read_bytes()))
    )
    for trial in setup.trials([Look("dense")], pages=2, values=26, mix="all"):
        check_against_the_page(trial)


@pytest.mark.parametrize("text", ["x", "word " * 9000, " ".join(LABELS[:150]).upper()])
def test_short_and_unbroken_filler_and_filler_full_of_label_words(text):
    setup = Setup(PROFILE, SHEET, own_text=filler.from_source(text))
    check_against_the_page(*setup.trials([Look("clear")], pages=1, values=13, mix="all"))


def test_no_label_is_part_of_another_word_that_we_write():
    assert [a for a in LABELS if sum(a in b for b in LABELS + NOUNS + VERBS) > 1] == []


def test_the_random_mix_is_three_quarters_random_strings():
    trials = Setup(PROFILE, SHEET).trials([Look("large")], pages=2, values=12, mix="random")
    answers = [answer for trial in trials for answer in trial.key.answers.values()]
    assert Counter(kind for kind, _ in answers) == {
        "hex": 9,
        "id": 9,
        "number": 3,
        "name": 3,
        ABSENT: 2,
    }
    shapes = {"hex": "[0-9a-f]{12}", "id": "[A-Za-z0-9]{8}", "number": r"\d{7}"}
    shapes |= {"name": "[a-z]+([A-Z][a-z]+){2}", ABSENT: "NOT STATED"}
    assert all(re.fullmatch(shapes[kind], value) for kind, value in answers)


def test_a_seed_repeats_and_no_other_seed_or_look_shares_its_values():
    def made(seed, ink):
        return Setup(PROFILE, SHEET, seed).trial(Look("large", ink), 0, ["hex"] * 5)

    assert made(1, "black").prompt == made(1, "black").prompt
    trials = made(1, "black"), made(2, "black"), made(1, "sentence")
    assert len({answer for trial in trials for answer in trial.key.answers.values()}) == 15


def test_too_many_values_for_the_page():
    with pytest.raises(InvalidInputError, match="fewer --values"):
        Setup(PROFILE, sheet_for(PROFILE, "112x112")).trial(Look("1x1"), 0, ["hex"] * 5)
