"""Type styles, read from `styles.toml`, and the choices that go with one."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from snapcompact.errors import InvalidInputError
from snapcompact.fonts import Face

Ink = Literal["sentence", "black"]

_MONO_ADVANCE_EM = 0.62
_ROLES = ("body", "signs", "exact", "random", "symbols")


@dataclass(frozen=True)
class Type:
    """A style's measurements on one patch grid."""

    row_px: int
    descent_px: int
    body: Face
    signs: Face
    exact: Face
    random: Face
    symbols: Face
    confusable: Mapping[tuple[str, str], Face]  # By role and character.
    cjk_px: int = 13
    cell_px: int = 1


@dataclass(frozen=True)
class Style:
    description: str
    spec: Mapping[str, Any]

    def on_grid(self, patch_px: int) -> Type:
        spec = dict(self.spec)
        if "per_patch" in spec:
            columns, rows = spec["per_patch"]
            cell_px, row_px = patch_px // columns, patch_px // rows
            body = {"font": "mono", "size_px": min(int(cell_px / _MONO_ADVANCE_EM), row_px - 2)}
            spec = {"row_px": row_px, "descent_px": row_px // 4, "body": body}
            spec |= {"cjk_px": row_px - 2, "cell_px": cell_px}
        spec |= {role: Face(**spec.get(role, spec["body"])) for role in _ROLES}
        spec["confusable"] = {
            (role, char): Face(**face)
            for role, faces in spec.get("confusable", {}).items()
            for chars, face in faces.items()
            for char in chars
        }
        return Type(**spec)


STYLES: Mapping[str, Style] = {
    name: Style(spec.pop("description"), spec)
    for name, spec in tomllib.loads(
        (Path(__file__).parent / "styles.toml").read_text(encoding="utf-8")
    ).items()
}


@dataclass(frozen=True)
class Look:
    style: str
    ink: Ink = "black"
    repeat: bool = False
    fold: bool = True

    def __post_init__(self) -> None:
        for field, value, known in (
            ("style", self.style, tuple(STYLES)),
            ("ink", self.ink, get_args(Ink)),
        ):
            if value not in known:
                raise InvalidInputError(
                    f"unknown {field} {value!r:.40}; use one of {', '.join(known)}", field=field
                )


@dataclass(frozen=True)
class Sheet:
    """The largest page that a model takes without resizing it."""

    width_px: int
    height_px: int
    patch_px: int
    min_height_px: int = 0  # The last page is trimmed, but not below this.

    def __post_init__(self) -> None:
        patch = self.patch_px
        if patch < 16 or any(
            side % patch or side < 4 * patch for side in (self.width_px, self.height_px)
        ):
            raise InvalidInputError(
                f"a {self.width_px}x{self.height_px} page does not suit a {patch} px patch; "
                "each side must be four or more whole patches of at least 16 px"
            )
