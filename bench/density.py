"""Source characters per image token on the long conversations: python -m bench.density"""

import statistics

import snapcompact
from bench import corpus
from snapcompact.cli.terminal import print_table
from snapcompact.models import DEFAULT_MODEL, all_profiles
from snapcompact.renderer import STYLES

BUDGETS = (None, 200_000, 120_000, 60_000)


def measure(body: dict, **options) -> tuple[float, float]:
    """Characters per image token, and PNG bytes per character."""
    rendering = snapcompact.render(body, **options)
    report = rendering.report
    png_bytes = sum(len(page.png) for page in rendering.pages)
    return report.source_chars / report.image_tokens, png_bytes / report.source_chars


def main() -> None:
    bodies = {name: corpus.load(name) for name in corpus.LONG_CONVERSATIONS}

    def medians(**options) -> list[str]:
        folded, png_bytes = zip(*(measure(b, **options) for b in bodies.values()), strict=True)
        unfolded = [measure(body, fold=False, **options)[0] for body in bodies.values()]
        return [f"{statistics.median(figures):.1f}" for figures in (folded, unfolded, png_bytes)]

    headings = ["Chars/token", "Unfolded", "Bytes/char"]
    rows = []
    for name, body in bodies.items():
        density, png_bytes = measure(body, model=DEFAULT_MODEL)
        unfolded, _ = measure(body, model=DEFAULT_MODEL, fold=False)
        rows.append([name, *(f"{figure:.1f}" for figure in (density, unfolded, png_bytes))])
    print_table([DEFAULT_MODEL, *headings], [*rows, ["median", *medians(model=DEFAULT_MODEL)]])

    def compacted(body: dict, budget: int | None) -> float:
        options = {"model": DEFAULT_MODEL, "budget_tokens": budget, "dry_run": True}
        report = snapcompact.compact(body, **options).report
        return report.source_chars / report.image_tokens

    densities = {budget: [compacted(b, budget) for b in bodies.values()] for budget in BUDGETS}
    print_table(
        ["Budget of compact", headings[0]],
        ([str(budget), f"{statistics.median(each):.1f}"] for budget, each in densities.items()),
    )

    # Profiles that draw and bill a page alike share a row.
    groups: dict[tuple, list[str]] = {}
    for p in all_profiles():
        if p.vision:
            sizes = [(p.page_width_px, px) for px in (p.page_height_px, 8 * p.patch_px)]
            kind = (p.style, p.ink, sizes[0], *(p.image_tokens(*size) for size in sizes))
            groups.setdefault(kind, []).append(p.name)
    print_table(
        ["Profiles", "Style", *headings],
        ([" ".join(names), kind[0], *medians(model=names[0])] for kind, names in groups.items()),
    )
    print_table(
        ["Style", *headings],
        ([style, *medians(model=DEFAULT_MODEL, style=style)] for style in STYLES),
    )


if __name__ == "__main__":
    main()
