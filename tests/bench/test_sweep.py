import json

from typer.testing import CliRunner

from bench.sweep import app
from tests.support.standin import Reply, StandIn


def test_files_and_an_api_give_the_same_scores_for_the_same_answers(tmp_path, monkeypatch):
    def run(command):
        output = CliRunner().invoke(app, command, catch_exceptions=False).output
        results = tmp_path / "out/sweep/results.json"
        return output, results.exists() and json.loads(results.read_text())["styles"]

    monkeypatch.chdir(tmp_path)
    options = "--model claude-fable-5 --styles 4x6,8x13,6x10 --page-size 784x392"
    run(f"export --out tasks --key key.json {options}")
    readers = {"8x13": str, "6x10": lambda value: value[:-1], "4x6": lambda value: "UNREADABLE"}
    answers = {
        id_: readers[page["look"]["style"]](value)
        for page in json.loads((tmp_path / "key.json").read_text())["pages"].values()
        for id_, (_, value) in page["answers"].items()
    }
    (tmp_path / "answers.json").write_text(json.dumps(answers))

    output, rows = run("score answers.json --key key.json")
    assert [(row["style"], row["recalled"]) for row in rows] == [
        ("8x13", 20),
        ("6x10", 0),
        ("4x6", 0),
    ]
    assert rows[0]["similarity"] == 1 > rows[1]["similarity"] > 0.98 > rows[2]["similarity"] == 0
    assert "from 6x10 to 4x6" in output

    with StandIn(script=lambda request: Reply(json.dumps(answers))) as vendor:
        assert run(f"{options} --base-url {vendor.url}")[1] == rows
