from pathlib import Path

from matplotlib.figure import Figure

_CARRIER_PANELS = {
    "matched": "Centred cosine: same question (grey: others)",
    "retrieval": "Cross-carrier retrieval",
    "geometry": "Correlation of similarity matrices",
}


def carriers(results: dict, model: str, path: Path) -> None:
    figure = Figure(figsize=(13, 4), layout="constrained")
    figure.suptitle(f"Text against pages in {model}, {results['questions']} questions")
    for axes, (key, title) in zip(figure.subplots(1, 3), _CARRIER_PANELS.items(), strict=True):
        for index, (name, scores) in enumerate(results["from_layer_1"].items()):
            layers = range(1, len(scores[key]) + 1)
            line = ":" if "wrong" in name else "-"
            axes.plot(layers, scores[key], line, color=f"C{index // 2}", label=name)
            if key == "matched":
                axes.plot(layers, scores["unmatched"], line, color="grey")
        axes.set(title=title, xlabel="Layer", ylim=(-0.2, 1.05))
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=90)


def lens(results: dict, model: str, path: Path) -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for index, (name, scores) in enumerate(results["conditions"].items()):
        axes.plot(scores["mean_by_layer"], color=f"C{index}", label=name)
        axes.plot(scores["control"]["mean_by_layer"], ":", color=f"C{index}")
    axes.set(
        title=f"Logit lens in {model}, {len(results['words'])} words",
        xlabel="Layer",
        ylabel="Mean probability of the word (dotted: another word)",
    )
    axes.legend()
    figure.savefig(path, dpi=90)
