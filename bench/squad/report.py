from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from snapcompact.calibration.results import write_json
from snapcompact.cli.terminal import print_table, say

_HEADINGS = ("Technique", "Questions", "F1", "Exact match", "Unreadable", "Chars/token")
_USAGE_HEADINGS = ("In/out/thinking", "Cost")


def report(model: str, rows: Mapping[str, dict], out: Path) -> None:
    write_json(out / "results.json", {"model": model, "techniques": rows})
    _plot(rows).savefig(out / "f1.png", dpi=110)
    has_usage = any("usage" in row for row in rows.values())
    headings = _HEADINGS + _USAGE_HEADINGS * has_usage
    print_table(headings, (_cells(name, row) for name, row in rows.items()))
    say(f"\nIn brackets: 95% intervals. results.json and f1.png are in {out}.")


def _cells(name: str, row: dict) -> list[str]:
    def scored(metric: str) -> str:
        low, high = row[f"{metric}_interval"]
        return f"{row[metric]:.3f} ({low:.2f}-{high:.2f})"

    density = f"{row['source_chars'] / row['image_tokens']:.1f}" if row["image_tokens"] else "-"
    cells = [name, str(row["questions"]), scored("f1"), scored("exact_match")]
    cells += [str(row["unreadable"]), density]
    if usage := row.get("usage"):
        cells.append("{input_tokens:,}/{output_tokens:,}/{thinking_tokens:,}".format(**usage))
        cells.append("-" if row["cost_usd"] is None else f"${row['cost_usd']:.3f}")
    return cells


def _plot(rows: Mapping[str, dict]) -> Figure:
    figure = Figure(figsize=(7, 1.2 + 0.4 * len(rows)), layout="constrained")
    axes = figure.subplots()
    means = [row["f1"] for row in rows.values()]
    reach = [[abs(row["f1_interval"][end] - row["f1"]) for row in rows.values()] for end in (0, 1)]
    colours = ["C0" if row["image_tokens"] else "C7" for row in rows.values()]
    axes.barh(list(rows), means, xerr=reach, color=colours, capsize=3)
    axes.set(xlabel="SQuAD F1 (95% interval)", xlim=(0, 1))
    axes.invert_yaxis()
    return figure
