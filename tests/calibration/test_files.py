import json

import pytest
from typer.testing import CliRunner

from snapcompact.calibration.answers import answers_to
from snapcompact.calibration.scoring import wilson
from snapcompact.cli.calibrate import app
from snapcompact.errors import InvalidInputError
from snapcompact.models import profile_for

EXPORT = "export --out tasks --key key.json --model claude-opus-5 --page-size 784x392 --mix random"


def run(command):
    return CliRunner().invoke(app, command, catch_exceptions=False)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(tmp_path, options):
    run(f"{EXPORT} {options}")
    return json.loads((tmp_path / "key.json").read_text())["pages"]


def test_the_folder_gives_nothing_away_and_the_key_holds_no_filler(tmp_path):
    (tmp_path / "own.log").write_text("".join(f"confidential line {n}\n" for n in range(999)))
    pages = export(tmp_path, "--style dense --ink black,sentence --pages 1 --file own.log")
    assert "confidential" not in (tmp_path / "key.json").read_text()
    assert len(pages) == 2
    for name, page in pages.items():
        folder = tmp_path / "tasks" / name
        assert sorted(path.name for path in folder.iterdir()) == ["page-001.png", "prompt.txt"]
        prompt = (folder / "prompt.txt").read_text("utf-8")
        assert "dense" not in prompt
        assert all(f"{id_}: " in prompt for id_ in page["answers"])
        assert {kind for kind, value in page["answers"].values() if value in prompt} == {
            "never stated"
        }


def test_scores_and_the_override_follow_from_the_key_and_answers_alone(tmp_path):
    answers = {}
    for page in export(tmp_path, "--style dense,compact,clear,large --pages 4").values():
        stated = [id_ for id_, (kind, _) in page["answers"].items() if kind != "never stated"]
        answers |= {id_: int(v) if k == "number" else v for id_, (k, v) in page["answers"].items()}
        if page["look"]["style"] == "dense":
            answers |= {stated[0]: "misread", stated[1]: "unreadable.", stated[2]: None}
            del answers[stated[3]]
        if page["look"]["style"] == "compact":
            answers |= dict.fromkeys(page["answers"].keys() - stated, "1234567")
    saved = json.dumps(answers, indent=1).replace("\n", "\r\n")
    (tmp_path / "answers.json").write_bytes(saved.encode("utf-8-sig"))

    assert "Densest that passes: clear black" in run("score answers.json --key key.json").output
    out = tmp_path / "calibration"
    dense, compact, clear, large = json.loads((out / "results.json").read_text())["looks"]
    assert dense["values"] == {"exact": 80, "wrong": 4, "abstained": 12}
    assert sum(tally["wrong"] for tally in dense["by_kind"].values()) == 4
    assert (compact["values"]["exact"], compact["invented"]) == (96, 12)
    assert [look["passes"] for look in (dense, compact, clear, large)] == [False, False, True, True]
    assert (out / "density-accuracy.png").read_bytes().startswith(b"\x89PNG")
    assert profile_for("claude-opus-5", models_file=out / "calibrated-models.toml").style == "clear"


def test_a_calibration_leaves_the_rest_of_a_models_file_in_use(tmp_path):
    override = tmp_path / "calibration" / "calibrated-models.toml"
    override.parent.mkdir()
    override.write_text(
        '[models."claude-opus-5"]\nmax_images = 7\nstyle = "dense"\n\n'
        '[models."gpt-5.5"]\nstyle = "clear"\n'
    )
    pages = export(tmp_path, "--style clear --pages 4").values()
    right = {id_: value for page in pages for id_, (_, value) in page["answers"].items()}
    for answers in right, dict.fromkeys(right, "wrong"):
        (tmp_path / "answers.json").write_text(f"Here:\n```json\n{json.dumps(answers)}\n```")
        run("score answers.json --key key.json")
        opus, gpt = (profile_for(m, models_file=override) for m in ("claude-opus-5", "gpt-5.5"))
        assert (opus.style, opus.max_images, gpt.style) == ("clear", 7, "clear")


def test_unread_tasks_go_unscored_and_a_small_sample_names_no_default(tmp_path):
    name, page = export(tmp_path, "--style large --pages 2").popitem()
    answers = {id_: value for id_, (_, value) in page["answers"].items()}
    (tmp_path / "tasks" / name / "answers.json").write_text(json.dumps(answers))
    output = run("score tasks --key key.json").output
    assert "1 task had no answers" in output
    assert "24/24" in output
    assert not (tmp_path / "calibration" / "calibrated-models.toml").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("export --out tasks --key tasks/key.json --pages 1 --style 1x1", "outside"),
        (f"{EXPORT} --seed 1 --style large --pages 1", "another export"),
        (f"{EXPORT} --style tiny", "unknown style"),
        (f"{EXPORT} --page-size 1000x1000", "whole patches"),
        (f"{EXPORT} --page-size 2800x2800", "would resize"),
        (f"{EXPORT} --page-size big", "1568x784"),
        (f"{EXPORT} --file absent.log", "cannot read"),
        (f"{EXPORT} --model gpt-oss", "no images"),
        (f"--seed 4 {EXPORT}", "after `export`"),
        ("--pages 1", "--model"),
        ("score other.json --key key.json", "no answer has an id"),
        ("score cut.json --key key.json", "malformed"),
        ("score absent.json --key key.json", "cannot read"),
        ("score other.json --key other.json", "not a key"),
    ],
)
def test_mistakes_are_named(tmp_path, command, cause):
    export(tmp_path, "--style large --pages 1")
    (tmp_path / "other.json").write_text('{"01aaaa-1": "x"}')
    (tmp_path / "cut.json").write_text('{"01aaaa-1": ')
    with pytest.raises(InvalidInputError, match=cause):
        run(command)


def test_answers_are_found_in_a_talkative_reply():
    reply = 'Maybe {a} or {"q1": "x"}?\n```json\n{"q1": "y", "q2": 1.10, "q9": "z"}\n```'
    assert answers_to(["q1", "q2", "q3"], reply) == {"q1": "y", "q2": "1.10"}


def test_wilson_matches_published_intervals():
    # Newcombe 1998, "Two-sided confidence intervals for the single proportion".
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
