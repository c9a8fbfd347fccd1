"""What a calibration leaves behind: results.json, a plot and a profile override."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from snapcompact.calibration.answers import read_text
from snapcompact.calibration.scoring import MIN_EXACT, Score, densest_passing, look_name, wilson

OVERRIDE_FILE = "calibrated-models.toml"

_TABLE_START = re.compile(r"^(?=\[)", re.MULTILINE)
_OUR_LINES = re.compile(r"^(?:style|ink|evidence) *=.*\n", re.MULTILINE)


def write_json(path: Path, results: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"version": 1, **results}, indent=1) + "\n", "utf-8")


def write_results(folder: Path, model: str, scores: Sequence[Score], **more: Any) -> None:
    looks = [each.to_dict() for each in scores]
    write_json(folder / "results.json", {"model": model, "looks": looks, **more})
    _plot(scores).savefig(folder / "density-accuracy.png", dpi=110)
    if best := densest_passing(scores):
        _set_default(folder / OVERRIDE_FILE, model, best)


def _set_default(path: Path, model: str, best: Score) -> None:
    """The file may be in use as the models file, so all else in it stays."""
    heading = f"[models.{json.dumps(model, ensure_ascii=False)}]\n"
    evidence = (
        f"snapcompact calibrate: {best.values.exact} of {best.values.total} values exact, "
        f"{best.invented} of {best.never_stated} invented."
    )
    ours = f'style = "{best.look.style}"\nink = "{best.look.ink}"\nevidence = "{evidence}"\n'
    earlier = f"{read_text(path).strip()}\n\n" if path.exists() else ""
    before, _, after = earlier.partition(heading)
    entry, *later = _TABLE_START.split(after, maxsplit=1)
    text = "".join([before, heading, ours, _OUR_LINES.sub("", entry), *later])
    path.write_text(f"{text.strip()}\n", "utf-8")


def _plot(scores: Sequence[Score]) -> Figure:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for index, each in enumerate(scores):
        share = 100 * each.values.exact / each.values.total
        low, high = (100 * end for end in wilson(each.values.exact, each.values.total))
        bars = [[max(0, share - low)], [max(0, high - share)]]
        marker = "os^"[index // 10 % 3]
        axes.errorbar(
            each.chars_per_token, share, bars, fmt=marker, capsize=3, label=look_name(each.look)
        )
    axes.axhline(100 * MIN_EXACT, color="grey", linestyle=":", label="pass mark")
    axes.set(xlabel="Source characters per image token", ylabel="Values exact, % (95% interval)")
    axes.set_xlim(left=0)
    figure.legend(loc="outside right upper")
    return figure
