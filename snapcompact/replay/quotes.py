"""What one image or one text costs on each of several models."""

from collections.abc import Callable, Sequence
from functools import cache

from snapcompact.compaction import Options
from snapcompact.compaction.guide import write_guide
from snapcompact.compaction.target import Target
from snapcompact.formats import Json
from snapcompact.models.prices import price
from snapcompact.renderer import Look, Passage, Sheet, typeset
from snapcompact.settings import Settings


def for_image(
    width_px: int, height_px: int, models: Sequence[str], settings: Settings
) -> list[Json]:
    rows = []
    for model in models:
        profile = _target(model, None, settings).profile
        tokens = profile.image_tokens(width_px, height_px)
        seen_px = profile.resized(width_px, height_px)
        usd = price(model, input_tokens=tokens)
        rows.append({"model": model, "seen_px": seen_px, "tokens": tokens, "usd": usd})
    return rows


def for_text(
    text: str,
    models: Sequence[str],
    settings: Settings,
    *,
    style: str | None,
    on_progress: Callable[[int, int], None],
) -> list[Json]:
    """The figures that `render` would report, without drawing."""

    @cache
    def page_sizes(look: Look, sheet: Sheet) -> list[tuple[int, int]]:
        return typeset([Passage(text)], look, sheet).sizes

    rows: list[Json] = []
    for model in models:
        target = _target(model, style, settings)
        sizes = page_sizes(target.look, target.sheet)
        guide = write_guide(target.look, is_conversation=False, promises_recall=False)
        as_text = target.profile.text_tokens(text)
        as_pages = target.text_cost(guide).tokens + sum(
            target.page_cost(s, 0).tokens for s in sizes
        )
        rows.append(
            {
                "model": model,
                "style": target.look.style,
                "pages": len(sizes),
                "tokens_as_text": as_text,
                "tokens_as_pages": as_pages,
                "usd_as_text": price(model, input_tokens=as_text),
                "usd_as_pages": price(model, input_tokens=as_pages),
            }
        )
        on_progress(len(rows), len(models))
    return rows


def _target(model: str, style: str | None, settings: Settings) -> Target:
    options = Options(model=model, style=style)
    target = Target.resolve(options, "", models_file=settings.models_file, max_pages=None)
    target.require_vision()
    return target
