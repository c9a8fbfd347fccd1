"""`snapcompact models`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from snapcompact.cli import inputs
from snapcompact.cli.terminal import print_json, print_table, say, say_wrapped

if TYPE_CHECKING:
    from snapcompact.models import Profile

_HEADINGS = ["Model", "Style", "Page (px)", "Page tokens", "Images", "Window"]


def models(
    name: Annotated[str | None, typer.Argument(help="Show all that is known of one model.")] = None,
    as_json: inputs.AsJson = False,
) -> None:
    """List the model profiles: page size, price in tokens, limits and default style."""
    from snapcompact.models import all_profiles, profile_for
    from snapcompact.settings import Settings

    models_file = Settings.from_env().models_file
    if name is None:
        profiles = all_profiles(models_file=models_file)
        if as_json:
            print_json({"models": [asdict(profile) for profile in profiles]})
        else:
            print_table(_HEADINGS, map(_row, profiles))
            say("\nA row covers its relatives too: `snapcompact models NAME` looks any model up.")
    elif as_json:
        print_json(asdict(profile_for(name, models_file=models_file)))
    else:
        for key, value in asdict(profile_for(name, models_file=models_file)).items():
            say_wrapped(_spelled(value), label=f"{key:24}")


def _spelled(value: object) -> str:
    if isinstance(value, tuple):
        return "; ".join(map(_spelled, value))
    if isinstance(value, dict):
        return " ".join(f"{key}={item}" for key, item in value.items() if item)
    return "-" if value in (None, "") else str(value)


def _row(profile: "Profile") -> list[str]:
    size_px = profile.page_width_px, profile.page_height_px
    pages = [
        profile.style,
        "{}x{}".format(*size_px),
        f"{profile.image_tokens(*size_px):,}",
        f"{profile.max_images:,}",
    ]
    name = profile.name if profile.known else f"{profile.name} (fallback)"
    shown = pages if profile.vision else ["text only", "-", "-", "-"]
    return [name, *shown, f"{profile.window_tokens:,}"]
