"""What a calibration leaves behind: results.json, a plot and a profile override."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from snapcompact.calibration.scoring import MIN_EXACT, Score, densest_passing, look_name, wilson

OVERRIDE_FILE = "calibrated-models.toml"


def write_json(path: Path, results: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"version": 1, **results}, indent=1) + "\n", "utf-8")


def write_results(folder: Path, model: str, scores: Sequence[Score], **more: Any) -> None:
    looks = [each.to_dict() for each in scores]
    write_json(folder / "results.json", {"model": model, "looks": looks, **more})
    _plot(scores).savefig(folder / "density-accuracy.png", dpi=110)
    if best := densest_passing(scores):
        (folder / OVERRIDE_FILE).write_text(_override(model, best), "utf-8")
    else:
        (folder / OVERRIDE_FILE).unlink(missing_ok=True)


def _override(model: str, best: Score) -> str:
    evidence = (
        f"snapcompact calibrate: {best.values.exact} of {best.values.total} values exact, "
        f"{best.invented} of {best.never_stated} invented."
    )
    return (
        "# Each calibration rewrites this file. Copy the entry to the one that you keep.\n"
        f"[models.{json.dumps(model, ensure_ascii=False)}]\n"
        f'style = "{best.look.style}"\nink = "{best.look.ink}"\nevidence = "{evidence}"\n'
    )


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
