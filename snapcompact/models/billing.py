"""How vendors resize and bill an image. The figures are in profiles.toml."""

import bisect
import math
from dataclasses import dataclass
from typing import Literal, assert_never

Size = tuple[int, int]

_TILE_PX = 512
_TILED_SHORT_SIDE_PX = 768
_SINGLE_CROP_PX = 384


@dataclass(frozen=True, slots=True)
class Billing:
    """One rule at one level of detail.

    padded   patches, partial ones included; shrinks to the largest size that fits (Claude)
    scaled   the same count; shrinks by area, then to whole patches (OpenAI)
    rounded  resamples each side to the nearest whole patch (Qwen)
    tiles    512 px tiles, after the short side is cut to 768 px (older OpenAI)
    crops    square crops, two thirds of the short side (Gemini 2)
    flat     a grid that fills a fixed budget, whatever the size (Gemini 3 and later)
    """

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    rule: Literal["padded", "scaled", "rounded", "tiles", "crops", "flat"]
    detail: str = "auto"
    patch_px: int = 32
    max_edge_px: int = 1 << 31
    min_patches: int = 1
    max_patches: int = 1 << 31
    tokens_per_patch: float = 1  # or per tile, or per crop
    base_tokens: int = 0
    min_tokens: int = 0

    def __post_init__(self) -> None:
        if min(self.patch_px, self.max_edge_px, self.min_patches, self.max_patches) < 1:
            raise ValueError("sizes and patch counts must be positive")

    def resized(self, width: int, height: int) -> Size:
        match self.rule:
            case "padded":
                return self._largest_that_fits(width, height)
            case "scaled":
                return self._scaled_to_budget(*_shrunk(width, height, self.max_edge_px))
            case "rounded":
                return self._rounded_to_grid(width, height)
            case "tiles":
                width, height = _shrunk(width, height, self.max_edge_px)
                return _scaled(width, height, min(1, _TILED_SHORT_SIDE_PX / min(width, height)))
            case "crops" | "flat":
                return width, height  # Google does not publish what its models see.
            case _:
                assert_never(self.rule)

    def tokens(self, width: int, height: int) -> int:
        # Rounded first, since 2500 * 1.2 must not come out as 3000.0000001.
        patches = self._billed_patches(*self.resized(width, height))
        tokens = math.ceil(round(patches * self.tokens_per_patch, 6))
        return max(self.base_tokens + tokens, self.min_tokens)

    def _billed_patches(self, width: int, height: int) -> int:
        match self.rule:
            case "padded" | "scaled" | "rounded":
                return _cells(width, height, self.patch_px)
            case "tiles":
                return _cells(width, height, _TILE_PX)
            case "crops":
                if max(width, height) <= _SINGLE_CROP_PX:
                    return 1
                return _cells(width, height, max(1, min(width, height) * 2 // 3))
            case "flat":
                columns = math.isqrt(self.max_patches * width // height)
                rows = math.isqrt(self.max_patches * height // width)
                return columns * rows or self.max_patches
            case _:
                assert_never(self.rule)

    def _largest_that_fits(self, width: int, height: int) -> Size:
        def too_large(long_edge: int) -> bool:
            padded_edge = math.ceil(long_edge / self.patch_px) * self.patch_px
            patches = _cells(*_shrunk(width, height, long_edge), self.patch_px)
            return padded_edge > self.max_edge_px or patches > self.max_patches

        if not too_large(max(width, height)):
            return width, height
        edges = range(1, min(max(width, height), self.max_edge_px) + 1)
        return _shrunk(width, height, bisect.bisect(edges, False, key=too_large))

    def _scaled_to_budget(self, width: int, height: int) -> Size:
        if _cells(width, height, self.patch_px) <= self.max_patches:
            return width, height
        scale = self.patch_px * math.sqrt(self.max_patches / (width * height))
        in_patches = [side * scale / self.patch_px for side in (width, height)]
        scale *= min(max(1, _floor(side)) / side for side in in_patches)
        return max(1, _floor(width * scale)), max(1, _floor(height * scale))

    def _rounded_to_grid(self, width: int, height: int) -> Size:
        across, down = width / self.patch_px, height / self.patch_px
        columns, rows = max(1, round(across)), max(1, round(down))
        if columns * rows > self.max_patches:
            scale = math.sqrt(self.max_patches / (across * down))
            columns, rows = max(1, _floor(across * scale)), max(1, _floor(down * scale))
        elif columns * rows < self.min_patches:
            scale = math.sqrt(self.min_patches / (across * down))
            columns, rows = math.ceil(across * scale), math.ceil(down * scale)
        return columns * self.patch_px, rows * self.patch_px


def _cells(width: int, height: int, cell_px: int) -> int:
    return math.ceil(width / cell_px) * math.ceil(height / cell_px)


def _floor(value: float) -> int:
    """Takes 49.99999999 for the 50 that it stands for."""
    return math.floor(value + 1e-6)


def _scaled(width: int, height: int, scale: float) -> Size:
    return max(1, round(width * scale)), max(1, round(height * scale))


def _shrunk(width: int, height: int, long_edge: int) -> Size:
    return _scaled(width, height, min(1, long_edge / max(width, height)))
